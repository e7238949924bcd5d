// What the pages share. Users' text reaches the document only as text nodes and attribute values.
const DATA = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}
const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const fill = (id, ...children) => byId(id).replaceChildren(...present(children));

function say(id, text) {
  byId(id).textContent = text || "";
  byId(id).hidden = !text;
}

const count = (value) => value.toLocaleString("en");
const words = (name) => name.replaceAll("_", " ");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
// A trace of disease must not read as none.
const decimal = (value) => (value == null ? "–" : value > 0 && value < 0.05 ? "<0.1" : value.toFixed(1));
const isIndex = (method) => method === "explanation";
const severityName = (method) => (isIndex(method) ? "Severity index" : "Severity");
const severity = (value, method) => decimal(value) + (value == null || isIndex(method) ? "" : "%");
const namedSeverity = (value, method) => (isIndex(method) ? "index " : "") + severity(value, method);

const facts = (pairs) =>
  pairs.filter((pair) => pair && pair[1] != null).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
const tile = (name, value, note, warning) =>
  el("div", { class: warning ? "card warning" : "card" },
    el("span", { class: "soft" }, name), el("b", {}, value), note && el("span", { class: "soft" }, note));

// One of an organ's three pictures, in the organ's true proportions: "Photo", "Mask" or "Explanation".
function drawPortrait(portrait, kind) {
  const side = 400;
  const [across, down] = portrait.aspect > 1 ? [1, 1 / portrait.aspect] : [portrait.aspect, 1];
  const beyond = `M0 0H${side}V${side}H0z${portrait.outline}`;
  const paths = {
    Photo: {},
    Mask: { around: beyond, outline: portrait.outline, lesions: portrait.lesions },
    Explanation: { outside: beyond },
  }[kind];
  const href = kind === "Explanation" ? portrait.explanation : portrait.photo;
  const transform = `translate(${(side * (1 - across)) / 2} ${(side * (1 - down)) / 2}) scale(${across} ${down})`;
  return svg("svg", { class: "portrait", viewBox: `0 0 ${side} ${side}`, role: "img", "aria-label": kind },
    svg("g", { transform }, svg("image", { href, width: side, height: side }),
      Object.entries(paths).map(([name, d]) => svg("path", { class: name, d }))));
}

// Asks the page's own server. With a body, it is a POST.
async function ask(path, query = {}, body = undefined) {
  const token = new URLSearchParams(location.search).get("token");
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${path}?${new URLSearchParams({ ...query, ...(token && { token }) })}`, post).catch(() => {
    throw new Error("edgekit does not answer. It may have been stopped.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
