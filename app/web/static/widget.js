// <threadlift-sidebar token="…" thread="…">. It has no shadow root, so it takes the page's look.
(() => {
  if (customElements.get("threadlift-sidebar")) return;
  const service = new URL(".", document.currentScript.src);
  const SPARE = 25;
  const PREVIEWS = 2;
  const MOST_EXCLUDED = 250;
  const TIMEOUT = 8000;

  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :where(.threadlift ul) { list-style: none; margin: 0; padding: 0 }
    :where(.threadlift li) {
      display: flex; align-items: center; gap: .5em; padding: .4em 0;
      border-top: 1px solid color-mix(in srgb, currentColor 15%, transparent);
    }
    :where(.threadlift li > div) { flex: 1; min-width: 0; overflow-wrap: anywhere }
    :where(.threadlift small) { display: block; opacity: .75 }
    .threadlift button {
      all: unset; outline: revert; flex: none; width: 44px; height: 44px; border-radius: 50%;
      text-align: center; font-size: 1.2em; cursor: pointer; opacity: .6;
    }
    .threadlift button:is(:hover, :focus-visible) {
      opacity: 1; background: color-mix(in srgb, currentColor 10%, transparent);
    }`);
  document.adoptedStyleSheets.push(styles);

  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };

  const webAddress = (link) => {
    const url = link && URL.canParse(link, location) && new URL(link, location);
    return url && /^https?:$/.test(url.protocol) ? url : null;
  };

  // Forums add slugs, page numbers and session ids to their links.
  const leadsTo = (link, { origin, pathname, searchParams }) =>
    link.origin === origin &&
    link.pathname.startsWith(pathname) &&
    /^($|[-/])/.test(link.pathname.slice(pathname.length)) &&
    [...searchParams].every(([name, value]) => link.searchParams.get(name) === value);

  const memberOf = (token) => {
    if (!/^[\w-]+\.[\w-]+\.[\w-]*$/.test(token)) throw new Error("The token is not a JWT.");
    const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const claims = new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
    // A long number would lose digits.
    return String(JSON.parse(claims, (name, value, raw) => (typeof value === "number" && raw?.source) || value).sub);
  };

  class Sidebar extends HTMLElement {
    static observedAttributes = ["token", "thread", "size", "forum", "exclude", "heading", "dismiss-label", "hide-reasons"];
    #turn = 0;
    #read;
    #onReturn = (event) => event.persisted && this.refresh();

    connectedCallback() {
      addEventListener("pageshow", this.#onReturn);
      this.refresh();
    }

    disconnectedCallback() {
      removeEventListener("pageshow", this.#onReturn);
    }

    attributeChangedCallback() {
      this.replaceChildren();
      this.refresh();
    }

    /** Replace it on a page that outlives its token. */
    async getToken() {
      return this.getAttribute("token");
    }

    /** Replace it to let the site drop threads, or change their titles, links and reasons. */
    async confirm(threads) {
      return threads;
    }

    async refresh() {
      const turn = ++this.#turn;
      const isCurrent = () => turn === this.#turn && this.isConnected;
      // The page's own lists must be there, and attributes that change together count once.
      await new Promise((go) => (document.readyState === "loading" ? addEventListener("DOMContentLoaded", go) : go()));
      try {
        const token = isCurrent() && (await this.getToken());
        const sidebar = token && (await this.#load(token, isCurrent));
        if (isCurrent()) this.#show(sidebar);
      } catch (error) {
        if (isCurrent()) this.replaceChildren();
        console.warn("Threadlift:", error.message);
      }
    }

    /** Unrecorded requests first find what can't be shown, so that the recorded one is what the member sees. */
    async #load(token, isCurrent) {
      const thread = this.getAttribute("thread");
      if (thread && thread !== this.#read) this.#report("read", (this.#read = thread));
      const outside = (selector) => [...document.querySelectorAll(selector)].filter((one) => !this.contains(one));
      const listed = outside("[data-thread-id], [data-topic-id]").map(({ dataset }) => dataset.threadId ?? dataset.topicId);
      const excluded = [...new Set([thread, ...this.#words("exclude"), ...listed].filter(Boolean))];
      const linked = [location, ...outside("a[href]")].map(({ href }) => webAddress(href)).filter(Boolean);
      const ask = (size, record, unfit) => {
        const query = new URLSearchParams({ size, record });
        for (const forum of this.#words("forum")) query.append("forum", forum);
        for (const id of [...unfit, ...excluded].slice(0, MOST_EXCLUDED)) query.append("exclude", id);
        return this.#call(token, `sidebar/${encodeURIComponent(memberOf(token))}?${query}`);
      };

      const fit = new Map();
      const vet = async (threads) => {
        const unseen = threads.filter(({ thread_id }) => !fit.has(thread_id));
        for (const { thread_id } of unseen) fit.set(thread_id, null);
        for (const one of unseen.length ? await this.confirm(unseen) : []) {
          const url = webAddress(one.url);
          const isNew = url && !linked.some((link) => leadsTo(link, url)) && !excluded.includes(one.thread_id);
          if (isNew && one.title) fit.set(one.thread_id, { ...one, url });
        }
        return threads.map(({ thread_id }) => fit.get(thread_id)).filter(Boolean);
      };

      const size = Number(this.getAttribute("size")) || 5;
      const unfit = () => [...fit.keys()].filter((id) => !fit.get(id));
      for (let round = 0, wanted = Math.min(size + SPARE, 100); round < PREVIEWS; round++, wanted = 100) {
        const { threads } = await ask(wanted, false, unfit());
        if ((await vet(threads)).length >= size || threads.length < wanted) break;
      }
      if (fit.size && fit.size === unfit().length) {
        console.warn("Threadlift: each thread lacks a title or a link, or is on this page already.");
      }
      if (!isCurrent()) return null;
      const sidebar = await ask(size, true, unfit());
      return { ...sidebar, threads: await vet(sidebar.threads) };
    }

    #show(sidebar) {
      if (!sidebar?.threads.length) return this.replaceChildren();
      const heading = this.getAttribute("heading") ?? "Discussions for you";
      const focused = [...this.querySelectorAll("a")].indexOf(document.activeElement);
      const list = make("ul", { role: "list" }, ...sidebar.threads.map((one) => this.#item(one, sidebar.request_id)));
      const nav = make("nav", { className: "threadlift", ariaLabel: heading }, heading && make("h3", {}, heading), list);
      this.replaceChildren(nav);
      if (focused >= 0) (list.children[focused] ?? list.lastChild).querySelector("a").focus({ preventScroll: true });
    }

    #item({ thread_id, title, url, reason }, requestId) {
      const clicked = (event) => event.button < 2 && this.#report("click", thread_id, requestId);
      const link = make("a", { href: url, dir: "auto", onclick: clicked, onauxclick: clicked }, title);
      const label = this.getAttribute("dismiss-label") ?? "Not interested";
      const dismiss = make("button", { type: "button", title: label, ariaLabel: `${label}: ${title}` }, "×");
      const why = this.hasAttribute("hide-reasons") ? "" : make("small", {}, reason);
      const item = make("li", {}, make("div", {}, link, why), dismiss);
      dismiss.onclick = async () => {
        (item.nextSibling ?? item.previousSibling)?.querySelector("a").focus({ preventScroll: true });
        item.remove();
        if (await this.#report("dismiss", thread_id, requestId)) this.refresh();
      };
      return item;
    }

    async #report(type, thread_id, request_id) {
      try {
        const token = await this.getToken();
        const body = JSON.stringify([{ user_id: memberOf(token), thread_id, type, request_id }]);
        return await this.#call(token, "events", { method: "POST", body, keepalive: true });
      } catch (error) {
        console.warn("Threadlift:", error.message);
      }
    }

    async #call(token, path, options) {
      const headers = { Authorization: `Bearer ${token}`, ...(options && { "Content-Type": "application/json" }) };
      const signal = AbortSignal.timeout(TIMEOUT);
      const response = await fetch(new URL(path, service), { ...options, headers, signal, credentials: "omit" });
      const reply = await response.json();
      if (!response.ok) throw new Error(reply.detail);
      return reply;
    }

    #words(attribute) {
      return (this.getAttribute(attribute) ?? "").split(",").map((word) => word.trim()).filter(Boolean);
    }
  }

  customElements.define("threadlift-sidebar", Sidebar);
})();
