// Activity: ages that keep running, and rows that hold still while one is being corrected.
// It runs after dashboard.js, and uses its helpers.
"use strict";

const AGE_UNITS = Object.entries({ year: 31536000, month: 2592000, day: 86400, hour: 3600, minute: 60, second: 1 });
const ageFormat = new Intl.RelativeTimeFormat("en");

function showAges() {
  for (const time of all("#live time")) {
    const seconds = (Date.now() - new Date(time.dateTime)) / 1000;
    const [unit, length] = AGE_UNITS.find(([, length]) => seconds >= length) ?? [];
    time.textContent = unit ? ageFormat.format(-Math.floor(seconds / length), unit) : "now";
  }
}

const typedNames = () => all(".other [list]").filter((each) => each.value !== each.defaultValue);
let pressed; // until its answer has replaced the rows

document.addEventListener("submit", ({ target, submitter }) => {
  const unsent = typedNames().filter((each) => each.form !== target);
  pressed = { id: submitter.id, top: submitter.getBoundingClientRect().top, unsent };
});

new MutationObserver(() => {
  showAges();
  const button = byId(pressed?.id);
  if (!button) return;
  for (const { id, value } of pressed.unsent) if (byId(id)) byId(id).value = value;
  if (document.activeElement === document.body) button.focus({ preventScroll: true });
  // A row above with the same message may have gained a line.
  scrollBy(0, button.getBoundingClientRect().top - pressed.top);
  pressed = null;
}).observe(byId("live"), { childList: true });

document.addEventListener("poll", (event) => {
  const isInUse = document.querySelector(".decisions :is(.outcome:hover, input:focus, details[open])");
  if (event.target.closest("#live") && (isInUse || typedNames().length)) event.preventDefault();
});

setInterval(showAges, 1000);
