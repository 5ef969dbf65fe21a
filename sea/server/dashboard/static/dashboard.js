// Every page works without this. It only asks the server for the same HTML, sooner.
"use strict";

const TYPING_PAUSE_MS = 120;
const POLL_MS = 2000;
const KEEPALIVE_BYTES = 8000; // browsers allow 64 kB in flight

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const newest = new WeakMap(); // for each element, the last request to fill it, while that runs

async function fill(target, address, body) {
  const url = new URL(address, location.href);
  url.searchParams.set("part", "1");
  // With keepalive, what was typed just before leaving the page still arrives.
  const keepalive = String(body).length < KEEPALIVE_BYTES;
  const request = fetch(url, body && { method: "POST", body, keepalive });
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
  showChosen();
  if (!focused) return;
  const again = byId(focused.id) ?? all("a", target).find((link) => link.href === focused.href);
  again?.focus({ preventScroll: true });
}

// Forms that answer as one types.

function send(form, submitter) {
  const fields = new URLSearchParams(new FormData(form));
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.method === "post") {
    // The server keeps the message under this name, so Back needs no text in the history.
    if (fields.has("trial")) replaceAddress(`?trial=${fields.get("trial")}`);
    return fill(byId("live"), action, fields);
  }
  replaceAddress(`${action}?${fields}`);
  return fill(byId("live"), location.href);
}

let typing;
let typedForm;

function sendTyped() {
  clearTimeout(typing);
  if (typedForm) send(typedForm);
  typedForm = null;
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-live]")) {
    clearTimeout(typing);
    typedForm = target.form;
    typing = setTimeout(sendTyped, TYPING_PAUSE_MS);
  }
  if (target.closest(".pick")) choose(target);
  if (target.matches("[data-find]")) findOnMap();
  if (target.closest(".pick") || target.form?.matches("[data-keep]")) remember();
});

// Presses run in turn, each on the button as the last one left it, which stays under the pointer.
let presses = Promise.resolve();

async function press(form, button) {
  const current = byId(button?.id) ?? button;
  const heights = all(".candidates > li").map((row) => row.getBoundingClientRect().height);
  const above = all(".candidates > li").indexOf(current?.closest("li"));
  const open = openSections();
  byId("live").style.minHeight = `${byId("live").offsetHeight}px`;
  await send(current?.form ?? form, current);
  reopen(open);
  all(".candidates > li").forEach((row, place) => {
    if (place < above) row.style.height = `${heights[place]}px`;
  });
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.matches("[data-live], [data-in-place]")) {
    event.preventDefault();
    presses = presses.then(() => press(form, submitter));
  } else if (submitter?.name === "one") {
    handOver({ focus: submitter.id });
  } else {
    handOver({ sent: form.id });
  }
});

// Parts that arrive later, or keep changing.

function poll() {
  if (!document.hidden && byId("follow")?.checked !== false) {
    const isFree = (each) => each.dispatchEvent(new Event("poll", { bubbles: true, cancelable: true }));
    for (const { dataset } of all("[data-poll]").filter(isFree)) {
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

const chosen = new Map(); // by a tick box's id, also for rows that a filter or a page hides
const tickBoxes = () => all("td.pick input");
let lastBox;

function choose(changed) {
  for (const box of changed.matches("[data-all]") ? tickBoxes() : [changed]) {
    if (changed.checked) chosen.set(box.id, { token: box.value, name: box.dataset.name });
    else chosen.delete(box.id);
  }
  showChosen();
  measureBar();
  changed.scrollIntoView({ block: "nearest" }); // the bar may just have appeared over it
}

function showChosen() {
  const bar = byId("chosen");
  if (!bar) return;
  const boxes = tickBoxes();
  for (const box of boxes) {
    box.checked = chosen.has(box.id);
    if (box.checked) chosen.get(box.id).token = box.value;
  }
  const offPage = [...chosen].filter(([id]) => !byId(id));
  const hiddenBox = ([, { token }]) =>
    Object.assign(document.createElement("input"), { type: "checkbox", name: "skill", value: token, checked: true });
  bar.querySelector("[data-off-page]").replaceChildren(...offPage.map(hiddenBox));
  const names = [...chosen.values()].map(({ name }) => name).join(", ");
  const label = bar.querySelector("[data-chosen]");
  label.textContent = label.title = chosen.size ? `${chosen.size} chosen: ${names}` : "Tick skills to mute several";
  bar.querySelector("[data-clear]").hidden = !chosen.size;
  if (!boxes.length) return;
  byId("all").checked = boxes.every((box) => box.checked);
  byId("all").indeterminate = !byId("all").checked && boxes.some((box) => box.checked);
}

// The style sheet keeps the focus clear of the bar by these heights.
function measureBar() {
  for (const name of ["sticky", "bulk"]) {
    const height = document.querySelector(`.${name}`).offsetHeight;
    document.documentElement.style.setProperty(`--${name}`, `${height}px`);
  }
}

function goToBar(box) {
  lastBox = box;
  byId("for").focus({ preventScroll: true });
}

function onLibraryKey(event) {
  const { key, target } = event;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (target.matches(".pick input") && step) {
    const boxes = all(".pick input");
    boxes[boxes.indexOf(target) + step]?.focus();
  } else if (target.matches(".pick input") && key === "Enter") {
    if (!target.checked) target.click();
    goToBar(target);
  } else if (target.matches(".bulk input") && key === "Enter" && !event.isComposing) {
    if (chosen.size) byId("mute").click();
  } else if (target.closest(".bulk") && key === "Escape") {
    byId(lastBox?.id)?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

if (byId("chosen")) {
  const observer = new ResizeObserver(measureBar);
  all(".sticky, .bulk").forEach((each) => observer.observe(each));
  document.addEventListener("keydown", onLibraryKey);
}

// The map.

function light(elements, name) {
  all(`.skill-map .${name}`).forEach((each) => each.classList.remove(name));
  elements.forEach((each) => each.classList.add(name));
}

function showLinks({ target }) {
  const number = target.closest?.("[data-node]")?.dataset.node;
  const lines = number ? all(`[data-ends~="${number}"]`) : [];
  const ends = new Set(lines.flatMap((line) => line.dataset.ends.split(" ")));
  light([...lines, ...[...ends].flatMap((end) => all(`[data-node="${end}"]`))], "linked");
}

function findOnMap() {
  const text = byId("find-skill")?.value.trim().toLowerCase();
  const fits = (node) => node.querySelector("text, .name").textContent.toLowerCase().includes(text);
  light(text ? all("[data-node]").filter(fits) : [], "found");
}

document.addEventListener("pointerover", showLinks);
document.addEventListener("focusin", showLinks);

// Keys and links.

document.addEventListener("keydown", (event) => {
  const field = document.querySelector("#message, input[type=search]");
  if (event.key === "/" && field && !event.target.matches("textarea, input:not([type=checkbox])")) {
    event.preventDefault();
    field.focus();
  }
  if (event.key !== "Escape") return;
  for (const menu of all(".menu[open]")) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link) sendTyped();
  if (link?.matches("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  } else if (link?.matches(".to-bar")) {
    event.preventDefault();
    goToBar(link.previousElementSibling);
  } else if (link && subjectOf(link) === subjectOf(location) && !link.closest(".bar")) {
    handOver({});
  } else if (event.target.matches("[data-clear]")) {
    chosen.clear();
    showChosen();
    remember();
    byId("all")?.focus({ preventScroll: true });
  }
});

// Unsent work: fields of forms with data-keep, ticks and open sections. It is kept in the history
// entry, which a browser may write to disk, so a form that holds a message never has data-keep.

const subjectOf = (url) => url.pathname + new URLSearchParams(url.search).get("id");
const keptFields = (form) => all(":is(input, textarea, select)[id]", form);
const propertyOf = (field) => (field.type === "checkbox" ? "checked" : "value");
const openSections = () => all("details[id]").map((each) => [each.id, each.open]);

function reopen(sections) {
  for (const [id, open] of sections) if (byId(id)) byId(id).open = open;
}

function isEdited(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  return field.value.trim() !== (field.defaultValue ?? "").trim();
}

function replaceAddress(address) {
  history.replaceState(history.state, "", address);
}

function remember() {
  const forms = {};
  for (const form of all("form[data-keep]")) {
    const fields = keptFields(form);
    if (form.dataset.keep === "unsaved" || fields.some(isEdited)) {
      forms[form.id] = Object.fromEntries(fields.map((each) => [each.id, each[propertyOf(each)]]));
    }
  }
  history.replaceState({ forms, chosen: [...chosen], open: openSections() }, "");
}

function restore(work) {
  for (const form of all("form[data-keep]")) {
    const values = work.forms[form.id] ?? {};
    const fields = keptFields(form).filter((each) => each.id in values);
    const refill = (field) => (field[propertyOf(field)] = values[field.id]);
    fields.filter((each) => each.type !== "hidden").forEach(refill);
    // An edit keeps the revision that it began from, so that it overwrites no later one.
    if (fields.some(isEdited)) fields.forEach(refill);
  }
  for (const [id, skill] of work.chosen) chosen.set(id, skill);
  reopen(work.open);
}

// Sorting, paging and sending a form load a new page on the same subject, which takes the work over.
function handOver(extra) {
  remember();
  sessionStorage.work = JSON.stringify({ ...history.state, subject: subjectOf(location), ...extra });
}

function handedOver() {
  const work = JSON.parse(sessionStorage.work ?? "null");
  delete sessionStorage.work;
  if (work?.subject !== subjectOf(location)) return null;
  if (work.sent && !document.querySelector(".notice.bad[role=status]")) {
    delete work.forms[work.sent];
    work.open = work.open.filter(([id]) => !byId(work.sent)?.contains(byId(id)));
    if (work.sent === "chosen") work.chosen = [];
  }
  return work;
}

function resume() {
  // The answer to a form cannot be loaded again, so its entry takes the address of the form's page.
  const isPosted = "posted" in document.body.dataset && document.referrer;
  const address = new URL(isPosted ? document.referrer : location.href);
  address.searchParams.delete("done"); // a confirmation is shown once
  address.hash = location.hash;
  replaceAddress(address);
  const handed = handedOver();
  const work = history.state ?? handed;
  if (work) restore(work);
  showChosen();
  findOnMap();
  remember();
  byId(work?.focus)?.focus();
}

resume();
document.addEventListener("toggle", remember, true);
addEventListener("pagehide", sendTyped);
addEventListener("pageshow", (event) => event.persisted && location.reload()); // it may be out of date
