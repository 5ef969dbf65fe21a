// Every page works without this. It only asks the server for the same HTML, sooner.
"use strict";

const TYPING_PAUSE_MS = 120;
const POLL_MS = 2000;

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const newest = new WeakMap(); // for each element, the last request to fill it, while that runs

async function fill(target, address, body) {
  const url = new URL(address, location.href);
  url.searchParams.set("part", "1");
  const request = fetch(url, body && { method: "POST", body });
  newest.set(target, request);
  let response, html;
  try {
    response = await request;
    html = await response.text();
  } catch {
    response = null;
  }
  byId("offline").hidden = Boolean(response) && response.status !== 403;
  if (newest.get(target) !== request) return;
  newest.delete(target);
  if (!byId("offline").hidden || response.status === 204) return;
  const focused = target.contains(document.activeElement) && document.activeElement;
  target.innerHTML = html; // the server has escaped it, and the policy forbids inline script
  if (!focused) return;
  const again = byId(focused.id) ?? all("a", target).find((link) => link.href === focused.href);
  again?.focus({ preventScroll: true });
}

// Forms that answer as one types.

function send(form, submitter) {
  const fields = new URLSearchParams(new FormData(form));
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.method === "post") return fill(byId("live"), action, fields);
  history.replaceState(null, "", `${action}?${fields}`);
  return fill(byId("live"), location.href);
}

let typing;
document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-live]")) {
    clearTimeout(typing);
    typing = setTimeout(send, TYPING_PAUSE_MS, target.form);
  }
  if (target.closest(".pick")) countChosen(target);
  if (target.matches("[data-find]")) findOnMap(target.value.trim().toLowerCase());
});

document.addEventListener("submit", (event) => {
  if (event.target.matches("[data-live], [data-in-place]")) {
    event.preventDefault();
    send(event.target, event.submitter);
  }
});

// Parts that arrive later, or keep changing.

function poll() {
  if (!document.hidden && byId("follow")?.checked !== false) {
    for (const { dataset } of all("[data-poll]")) {
      const target = byId(dataset.into ?? "live");
      if (!newest.has(target)) fill(target, dataset.poll); // never over what was just typed
    }
  }
}

function loadOpened() {
  for (const part of all("details[open] > [data-load]")) {
    fill(part, part.dataset.load);
    delete part.dataset.load;
  }
}

document.addEventListener("toggle", loadOpened, true);
loadOpened();
setInterval(poll, POLL_MS);

// The library.

function countChosen(changed) {
  const boxes = all("input[name=skill]", changed.form);
  if (changed.matches("[data-all]")) boxes.forEach((box) => (box.checked = changed.checked));
  const chosen = boxes.filter((box) => box.checked).length;
  const master = changed.form.querySelector("[data-all]");
  master.checked = chosen === boxes.length;
  master.indeterminate = chosen > 0 && !master.checked;
  changed.form.querySelector("[data-chosen]").textContent = `${chosen} chosen`;
}

// The map.

function light(elements, name) {
  all(`.skill-map .${name}`).forEach((each) => each.classList.remove(name));
  elements.forEach((each) => each.classList.add(name));
}

function showTies({ target }) {
  const number = target.closest?.("[data-node]")?.dataset.node;
  const lines = number ? all(`[data-ends~="${number}"]`) : [];
  const ends = new Set(lines.flatMap((line) => line.dataset.ends.split(" ")));
  light([...lines, ...[...ends].flatMap((end) => all(`[data-node="${end}"]`))], "tied");
}

function findOnMap(text) {
  const fits = (node) => node.querySelector("text, .name").textContent.toLowerCase().includes(text);
  light(text ? all("[data-node]").filter(fits) : [], "found");
}

document.addEventListener("pointerover", showTies);
document.addEventListener("focusin", showTies);

// Keys and links.

document.addEventListener("keydown", (event) => {
  const field = document.querySelector("#message, input[type=search]");
  if (event.key === "/" && field && !event.target.matches("textarea, input:not([type=checkbox])")) {
    event.preventDefault();
    field.focus();
  }
  if (event.key === "Escape") all(".menu[open]").forEach((menu) => (menu.open = false));
});

// The browser's own Back could show the page that was out of date, so this loads it anew.
if (document.referrer.startsWith(`${location.origin}/`) && document.referrer !== location.href) {
  all("[data-back]").forEach((link) => (link.href = document.referrer));
}
