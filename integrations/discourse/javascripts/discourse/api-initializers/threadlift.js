import { apiInitializer } from "discourse/lib/api";
import getURL from "discourse/lib/get-url";
import loadScript from "discourse/lib/load-script";

const TOPICS_PER_PAGE = 30;

async function getJson(url, headers) {
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(8000) });
  if (!response.ok) {
    throw new Error(`${response.url.split("?")[0]} answered ${response.status}`);
  }
  return response.json();
}

// The site's identity provider sends this request on to Threadlift, which answers with a token.
async function signIn(service) {
  const { url, proof } = await getJson(`${service}/discourse/sign-in`);
  const { token, expires_in } = await getJson(url, { "Threadlift-Proof": proof });
  return { token, renewAt: Date.now() + 800 * expires_in };
}

// The site lists only what this member may see, so its own permissions have the last word.
async function askSite(threads) {
  const ids = threads.map((thread) => encodeURIComponent(thread.thread_id)).join(",");
  const { topic_list } = await getJson(getURL(`/latest.json?topic_ids=${ids}`));
  return threads.flatMap((thread) =>
    topic_list.topics
      .filter((topic) => String(topic.id) === thread.thread_id && topic.visible && !topic.closed && !topic.archived)
      .map((topic) => ({
        ...thread,
        title: topic.unicode_title ?? topic.title,
        url: getURL(`/t/${topic.slug || "-"}/${topic.id}`),
      }))
  );
}

async function defineElement(service) {
  await loadScript(`${service}/widget.js`);
  let session;

  customElements.define(
    "threadlift-discourse",
    class extends customElements.get("threadlift-sidebar") {
      connectedCallback() {
        this.setAttribute("heading", settings.heading);
        this.setAttribute("size", settings.size);
        super.connectedCallback();
      }

      async getToken() {
        const renew = () => signIn(service);
        session = session?.then((held) => (held.renewAt > Date.now() ? held : renew()), renew) ?? renew();
        return (await session).token;
      }

      async confirm(threads) {
        const pages = [];
        for (let start = 0; start < threads.length; start += TOPICS_PER_PAGE) {
          pages.push(askSite(threads.slice(start, start + TOPICS_PER_PAGE)));
        }
        return (await Promise.all(pages)).flat();
      }
    }
  );
}

export default apiInitializer((api) => {
  const service = settings.threadlift_url.trim().replace(/\/+$/, "");
  if (service && api.getCurrentUser()) {
    defineElement(service);
  }
});
