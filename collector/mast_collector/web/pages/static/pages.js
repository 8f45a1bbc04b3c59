// The server renders every page. This script keeps it fresh, and adds the buttons and keys.
"use strict";

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const dark = matchMedia("(prefers-color-scheme: dark)");

// Before the first paint, so that the other theme never flashes.
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = dark.matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (root.dataset.theme === system) {
    delete root.dataset.theme;
    localStorage.removeItem("theme");
  } else {
    localStorage.theme = root.dataset.theme;
  }
}

const element = (name, properties) => Object.assign(document.createElement(name), properties);

// `offer` is a link or a button that leads on.
function toast(text, offer) {
  byId("toast").replaceChildren(text, offer ?? "");
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => byId("toast").replaceChildren(), offer ? 20000 : 6000);
}

const signInAddress = () => `/login?next=${encodeURIComponent(location.pathname + location.search + location.hash)}`;

// Live updates

// Not fetch: this way the browser parses the page, and the policy can forbid every string-to-HTML call.
function load(address) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: 30000 });
    request.onloadend = () => {
      if (request.status === 401 || request.responseURL.startsWith(`${location.origin}/login`)) reject("signed out");
      else if (request.response?.getElementById("main")) resolve(request.response);
      else reject("offline");
    };
    request.open("GET", address);
    request.send();
  });
}

// Changes only what differs, so that focus, selection, open folds and half-typed filters stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-expanded") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, [...fresh.childNodes]);
}

function morphChildren(parent, wanted) {
  // Text goes by the element after it. Paired by position alone, it would push elements out of place.
  const key = (node) => `${node.nodeName}#${node.id ?? node.nextSibling?.nodeName + node.nextSibling?.id}`;
  const present = Map.groupBy(parent.childNodes, key);
  const pairs = wanted.map((fresh) => [present.get(key(fresh))?.shift(), fresh]);
  for (const node of [...present.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [old, fresh] of pairs) {
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? fresh, next);
    if (old) morph(old, fresh);
  }
}

function showState(state) {
  byId("live").dataset.state = state;
  byId("live").textContent = state[0].toUpperCase() + state.slice(1);
}

// A loop that has just been found must not fold away the steps that someone may be reading.
function keepUnfolded(page) {
  for (const fold of page.querySelectorAll(".fold")) {
    const steps = [...fold.querySelectorAll(".step")];
    const isInSight = (old) => old && !old.closest("details:not([open])") && old.closest("details")?.id !== fold.id;
    if (steps.some((step) => isInSight(byId(step.id)))) fold.replaceWith(...steps);
  }
}

// The step that is being read: the chosen one if it is on the screen, else the first that is.
function stepInView() {
  const chosen = document.activeElement.closest(".step") ?? document.querySelector(".step:target");
  if (!chosen && !scrollY) return;
  return [chosen, ...document.querySelectorAll(".step:not(details:not([open]) *), .fold > summary")].find((step) => {
    const box = step?.getBoundingClientRect();
    return box?.bottom > 0 && box.top < innerHeight;
  });
}

// A page that grows with its run lets go of the steps that are far behind the reader.
function source() {
  const address = new URL(byId("main").dataset.source ?? location.href, location.href);
  const read = Number(stepInView()?.closest("[id]").id.split("-")[1]) - 200;
  if (address.searchParams.has("grow") && read > Number(address.searchParams.get("step"))) address.searchParams.set("step", read);
  return address;
}

let isPaused = false;
let latestRefresh = 0;

async function refresh() {
  const turn = ++latestRefresh;
  try {
    const page = await load(source());
    if (turn !== latestRefresh) return;
    const focused = document.activeElement;
    const anchor = stepInView();
    const top = anchor?.getBoundingClientRect().top;
    keepUnfolded(page);
    morph(byId("main"), page.getElementById("main"));
    if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
    if (document.activeElement === document.body) focused.focus({ preventScroll: true }); // its row has moved
    document.title = page.title;
    showState(isPaused ? "paused" : "live");
  } catch (state) {
    showState(String(state));
  }
}

async function keepFresh(tookMs = 0) {
  // A busy collector is asked less often.
  const waitMs = Math.max((byId("main").dataset.refresh ?? 10) * 1000, Math.min(tookMs * 5, 15000));
  await new Promise((resolve) => setTimeout(resolve, waitMs));
  const started = performance.now();
  if (!isPaused && !document.hidden) await refresh();
  keepFresh(performance.now() - started);
}

function togglePause() {
  if (byId("live").dataset.state === "signed out") return location.reload();
  isPaused = !isPaused;
  showState(isPaused ? "paused" : "live");
  if (!isPaused) refresh();
}

// Buttons

let isSaving = false;

async function save({ put, body, done, undo }) {
  if (isSaving) return;
  isSaving = true;
  const request = { method: "PUT", headers: { "Content-Type": "application/json" }, body, signal: AbortSignal.timeout(30000) };
  const reply = await fetch(put, request).catch(() => null);
  isSaving = false;
  if (!reply?.ok) return explain(reply);
  const takeBack = () => save({ put, body: undo, done: "Undone." });
  if (done) toast(done, undo && element("button", { textContent: "Undo", onclick: takeBack }));
  refresh();
}

async function explain(reply) {
  const detail = (await reply?.json().catch(() => null))?.detail;
  const signIn = (textContent) => element("a", { href: signInAddress(), textContent });
  if (reply?.status === 401) toast("Not saved: you are signed out.", signIn("Sign in"));
  else if (reply?.status === 403 && detail?.includes("TOKEN")) toast("Not saved: your token may only read. Changes need MAST_TOKEN or MAST_ADMIN_TOKEN.", signIn("Sign in with another"));
  else if (reply) toast(`Not saved: ${detail?.[0]?.msg ?? detail ?? `error ${reply.status}`}.`);
  else toast("Not saved: the collector did not answer. Try again.");
}

// By the second click of a double click, another row's button may have moved under the pointer.
const press = ({ dataset }, { detail }) => detail < 2 && save({ ...dataset });

addEventListener("submit", (event) => {
  const { dataset } = event.target;
  if (!dataset.put) return;
  event.preventDefault();
  save({ ...dataset, body: JSON.stringify(Object.fromEntries(new FormData(event.target))) });
});

async function expand(link) {
  const body = link.closest(".body");
  const whole = (await load(link.href).catch(() => null))?.getElementById(body.id);
  if (!whole) return location.assign(link.href);
  whole.toggleAttribute("data-expanded");
  body.closest(".step").querySelector(".index").focus({ preventScroll: true });
  body.replaceWith(whole);
}

async function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  if (!navigator.clipboard) return toast("Selected. Copy it with your keyboard.");
  await navigator.clipboard.writeText(getSelection().toString());
  toast("Copied.");
}

const CLICKS = { "#theme": switchTheme, "#live": togglePause, "button[data-put]": press, "[data-expand]": expand, "[data-copy]": copy };

addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    const target = event.target.closest(selector);
    if (target && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      act(target, event);
    }
  }
});

addEventListener("change", ({ target }) => {
  if (!target.matches(".filters select, .filters [type=checkbox]")) return;
  sessionStorage.focus = target.name;
  target.form.requestSubmit();
});

// The back button must show the filters that the address has, not those that were chosen last.
addEventListener("pageshow", ({ persisted }) => persisted && document.querySelector("form.filters")?.reset());

addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches(".filters")) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// Moving about

function followAnchor({ type }) {
  const [, kind, name] = location.hash.match(/^#(step|finding)-(.+)$/) ?? [];
  if (!kind || !byId("conversation")) return;
  const target = byId(`${kind}-${name}`);
  // Who arrives from an alert sees the finding's step beside it.
  const step = kind === "finding" && type !== "hashchange" ? byId(`step-${target?.dataset.step}`) : target;
  const address = new URL(location.href);
  if (!(target && step) && address.searchParams.get(kind) !== name) {
    // A long run's page holds only some of its steps, and the server never sees the anchor.
    address.search = new URLSearchParams([...address.searchParams].filter(([key]) => key === "id"));
    address.searchParams.set(kind, name);
    return location.replace(address);
  }
  if (!target) return toast(kind === "step" ? "This run has no such step." : "This finding has been withdrawn.");
  target.closest("details")?.setAttribute("open", "");
  if (getComputedStyle(byId("diagnosis")).position === "sticky") step?.scrollIntoView({ block: "nearest" });
  target.scrollIntoView({ block: "nearest" });
  if (kind === "step") target.querySelector(".index").focus({ preventScroll: true });
}

// `beyond` names the link to follow when this page has no further item.
function move(selector, direction, beyond) {
  const here = document.activeElement.closest("[data-item]") ?? document.querySelector(".step:target [data-item]");
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const items = [...document.querySelectorAll(selector)].filter((item) => !here || here.compareDocumentPosition(item) & side);
  const item = direction > 0 ? items[0] : items.at(-1);
  if (!item) return document.querySelector(`[data-leads=${beyond}]`)?.click();
  item.closest(".step")?.closest("details")?.setAttribute("open", "");
  item.focus({ preventScroll: true });
  (item.closest(".step, tr") ?? item).scrollIntoView({ block: "nearest" });
}

const IN_SIGHT = "[data-item]:not(details:not([open]) .step *)";
const KEYS = {
  j: () => move(IN_SIGHT, 1, "later"),
  k: () => move(IN_SIGHT, -1, "earlier"),
  e: () => move(".cited [data-item]", 1, "cited"),
  "/": () => (document.querySelector("[type=search]") ? document.querySelector("[type=search]").select() : location.assign("/runs")),
};

addEventListener("keydown", (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), select")) return;
  event.preventDefault();
  KEYS[event.key]();
});

addEventListener("load", followAnchor);
addEventListener("hashchange", followAnchor);

addEventListener("DOMContentLoaded", () => {
  // A filter reloads the page, which must not cost a keyboard user their place.
  document.getElementsByName(sessionStorage.focus)[0]?.focus();
  sessionStorage.removeItem("focus");
  if (byId("live")) keepFresh();
});
