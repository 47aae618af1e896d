// The pages work as the server sends them. This adds what only a browser can do.
import { foldJSON } from "./json.js";
import { keepLive, load, searchOn } from "./live.js";
import { showTimes } from "./time.js";

const TYPING_PAUSE_MS = 150;
const COPIED_MS = 1500;

/** Sends the secret of a link from `relay open`, and keeps it out of the history. */
function signInByLink() {
  const form = document.querySelector("form#sign-in");
  const field = form?.querySelector("[name=link]");
  // A page whose session has ended hands on the fragment of its skip link.
  if (form instanceof HTMLFormElement && field instanceof HTMLInputElement && !["", "#main"].includes(location.hash)) {
    field.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    form.submit();
  }
}

/** @param {HTMLFormElement} form @param {boolean} keepEmpty */
function queryOf(form, keepEmpty) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
  return `${location.pathname}?${new URLSearchParams(fields.filter(([, value]) => keepEmpty || value))}`;
}

/** Enables the buttons that act on ticked rows. */
function countTicks() {
  const ticked = document.querySelectorAll("#rows :checked").length;
  for (const button of document.querySelectorAll("button[data-needs]")) {
    const needs = button.getAttribute("data-needs");
    button.toggleAttribute("disabled", needs === "some" ? ticked === 0 : ticked !== Number(needs));
  }
}

/**
 * Copies what a link leads to, or the text of the element that a button names.
 * Plain HTTP to another machine has no clipboard, so there the text is shown or selected.
 * @param {HTMLElement} control @param {Event} click
 */
async function copy(control, click) {
  const source = document.getElementById(control.dataset.copy ?? "");
  if (!isSecureContext) {
    if (source) getSelection()?.selectAllChildren(source);
    return;
  }
  click.preventDefault();
  const text = async () => {
    if (!(control instanceof HTMLAnchorElement)) return new Blob([source?.textContent ?? ""], { type: "text/plain" });
    const answer = await fetch(control.href, { redirect: "error" });
    if (!answer.ok) throw new Error(answer.statusText);
    return new Blob([await answer.text()], { type: "text/plain" });
  };
  const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": text() })]);
  control.dataset.said = await written.then(() => "Copied", () => "Not copied");
  setTimeout(() => delete control.dataset.said, COPIED_MS);
}

/** Runs the playground's jq as it is typed. */
function runTrials() {
  const form = document.querySelector("form#trial");
  if (!(form instanceof HTMLFormElement)) return;
  document.querySelector("form#other-event")?.addEventListener("formdata", (event) => {
    const { formData } = /** @type {FormDataEvent} */ (event);
    for (const [name, value] of new FormData(form)) if (name !== "id") formData.set(name, value);
  });
  let latest = new AbortController();
  form.addEventListener("input", () => {
    latest.abort();
    const { signal } = (latest = new AbortController());
    setTimeout(() => {
      if (signal.aborted) return;
      history.replaceState(null, "", queryOf(form, true));
      load(location.href, signal);
    }, TYPING_PAUSE_MS);
  });
}

document.addEventListener("click", (click) => {
  if (!(click.target instanceof Element)) return;
  const control = click.target.closest("[data-copy]");
  if (control instanceof HTMLElement) copy(control, click);
  // Other ways to do one thing share a place in the history, so that going back leaves them all.
  const variant = click.target.closest("[data-in-place] a");
  if (variant instanceof HTMLAnchorElement && !click.ctrlKey && !click.metaKey && !click.shiftKey) {
    click.preventDefault();
    location.replace(variant.href);
  }
  if (click.target.closest("[data-back]") && history.length > 1) {
    click.preventDefault();
    history.back();
  }
});

/** The forms whose post is on its way. A second click must not start a second replay. @type {Set<HTMLFormElement>} */
const posted = new Set();

document.addEventListener("submit", (submit) => {
  const form = submit.target;
  if (!(form instanceof HTMLFormElement)) return;
  if (posted.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) submit.preventDefault();
  else if (form.method === "post") posted.add(form);
  if (form.matches("#filters")) {
    submit.preventDefault();
    location.assign(queryOf(form, false));
  }
});

// An arrow key changes a closed menu at each step, so there the form waits for its button.
let byKeyboard = false;
document.addEventListener("keydown", () => (byKeyboard = true));
document.addEventListener("pointerdown", () => (byKeyboard = false));

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && !byKeyboard) target.form?.requestSubmit();
  countTicks();
});

document.addEventListener("keydown", (key) => {
  if (!(key.target instanceof Element) || key.target.matches("input:not([type=checkbox]), textarea, select")) return;
  if (key.ctrlKey || key.metaKey || key.altKey) return;
  if (key.key === "/") {
    key.preventDefault();
    document.getElementById("search")?.focus();
  } else if (key.key === "j" || key.key === "k") {
    const rows = [...document.querySelectorAll("a.row, .cause a:not(.button)")];
    const at = rows.findIndex((row) => row.closest("tr, .cause")?.contains(document.activeElement));
    /** @type {HTMLElement | undefined} */ (rows[at + (key.key === "j" ? 1 : -1)])?.focus();
  }
});

addEventListener("hashchange", signInByLink);
addEventListener("pageshow", countTicks);
addEventListener("pageshow", () => posted.clear());
signInByLink();
showTimes(document);
setInterval(() => document.hidden || showTimes(document), 1000);
foldJSON();
countTicks();
runTrials();
searchOn();
keepLive();
const slow = document.querySelector("a[data-load]");
if (slow instanceof HTMLAnchorElement) load(slow.href);
