// Keeps each [data-live] region current, and says so when it cannot. Pages work without this.
"use strict";

const EVERY = 1000, PATIENCE = 4000;
let freshAt = Date.now(), trouble = "";

// Changes only what differs, so that focus, selection and scrolling stay where they are.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // What someone is about to confirm must not change under them.
  if (old.isEqualNode(fresh) || old.matches(":popover-open")) return;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const olds = [...old.childNodes], freshes = [...fresh.childNodes];
  freshes.forEach((child, n) => (olds[n] ? morph(olds[n], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

async function refresh() {
  const response = await fetch(location.href, {
    headers: { "X-Lastgood-Live": "1" },
    signal: AbortSignal.timeout(PATIENCE),
  });
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) {
    trouble = page.querySelector("main [role=alert]")?.textContent ?? "";
    return;
  }
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && !region.querySelector("#kill:popover-open")) morph(region, fresh);
  }
  // The title says how things stand, so word of an earlier success is now out of date.
  if (document.title !== page.title) document.querySelector("main > .notice.good")?.remove();
  document.title = page.title;
  freshAt = Date.now();
  trouble = "";
}

function showFreshness() {
  const stale = Date.now() - freshAt > PATIENCE, banner = document.getElementById("stale");
  const since = new Date(freshAt).toISOString().slice(11, 19);
  const text = `Not live. These figures are from ${since} UTC. ${trouble || "Trying to reach the console."}`;
  if (stale && banner.textContent !== text) banner.textContent = text;
  banner.hidden = !stale;
  document.getElementById("pulse").hidden = stale || !document.querySelector("main [data-live]");
  document.body.classList.toggle("is-stale", stale);
}

async function keepLive() {
  setInterval(showFreshness, 500);
  for (;;) {
    showFreshness();
    await new Promise((wake) => setTimeout(wake, EVERY));
    if (!document.hidden) await refresh().catch(() => (trouble = ""));
  }
}

if (document.querySelector("[data-live]")) keepLive();

// A key presses the control that names it, unless someone is typing.
document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=radio], [type=checkbox]), textarea, select");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector(":popover-open")) return;
  document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
});

// The demo's link carries its token after the #, which is never sent to a server.
const token = document.getElementById("token");
if (token && location.hash.startsWith("#token=")) {
  token.value = location.hash.slice("#token=".length);
  history.replaceState(null, "", location.pathname + location.search);
}
