// The pages work without this, but for their charts. It also keeps what was typed when a form is refused.
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
let library;

function loadVega() {
  library ??= new Promise((onload, onerror) => {
    const src = new URL("vega.js", import.meta.url);
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
  return library;
}

// On a phone, wide tables stack their cells, and each cell then needs its column's name.
function labelCells(within) {
  for (const cell of within.querySelectorAll("td")) {
    cell.dataset.label = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  }
}

async function drawCharts(within) {
  for (const element of within.querySelectorAll("[data-chart]")) {
    await loadVega();
    const { color, borderColor, fontFamily } = getComputedStyle(element);
    const config = JSON.parse(document.body.dataset.chartStyle);
    Object.assign(config, { font: fontFamily, background: null });
    Object.assign(config.axis, { labelColor: color, titleColor: color, gridColor: borderColor, gridOpacity: 1 });
    Object.assign(config.legend, { labelColor: color });
    const { title, ...chart } = JSON.parse(element.dataset.chart);
    const sized = { ...chart, description: title, width: "container", autosize: "fit-x" };
    // `ast`, since the pages' policy forbids eval.
    const options = { config, renderer: "svg", actions: false, ast: true, defaultStyle: false, tooltip: false };
    element.drawn?.finalize();
    element.drawn = await vegaEmbed(element, sized, options);
  }
}

// A part with data-live replaces itself until its new version has none.
async function follow(part) {
  while (part?.hasAttribute("data-live")) {
    await new Promise((go) => setTimeout(go, 1000 * (part.dataset.live || 0.7)));
    const response = await fetch(location).catch(() => null);
    if (!response?.ok) continue;
    const next = parse(await response.text()).getElementById(part.id);
    if (!next) return location.reload();
    if (next.hasAttribute("data-live") && part.matches(":focus-within, :active")) {
      part.querySelector("progress")?.replaceWith(next.querySelector("progress"));
      continue;
    }
    part.replaceWith(next);
    labelCells(next);
    await drawCharts((part = next));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const alert = form.querySelector("[role=alert]");
  form.ariaBusy = "true";
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.getAttribute("action"), { method: "POST", body });
    if (response.redirected) return location.assign(response.url);
    const reply = parse(await response.text());
    if (response.ok) {
      document.querySelector("main").replaceWith(reply.querySelector("main"));
      return labelCells(document);
    }
    alert.textContent = reply.querySelector("main [role=alert]")?.textContent ?? `Threadlift answered ${response.status}.`;
  } catch {
    alert.textContent = "Threadlift can't be reached.";
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("click", ({ target }) => {
  const list = document.getElementById(target.dataset.repeat);
  if (!list) return;
  list.append(list.lastElementChild.cloneNode(true));
  for (const input of list.lastElementChild.querySelectorAll("input")) input.value = "";
  list.lastElementChild.querySelector("input").focus();
});

// The demo's link holds its key. After #, it reaches no log.
const signIn = document.querySelector(".generated ~ .sign-in");
if (signIn && location.hash) {
  signIn.elements.key.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  signIn.requestSubmit();
}

matchMedia("(prefers-color-scheme: dark)").onchange = () => drawCharts(document);
labelCells(document);
document.querySelectorAll("[data-live]").forEach(follow);
drawCharts(document);
