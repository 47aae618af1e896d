// Ticks, filters and long searches on the lists.
import { fetchPage, show, sleep } from "./live.js";
import { withZone } from "./time.js";

const FULL_PAGE = 50;

const ticks = () => /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll("#rows tbody [type=checkbox]")]);

/** @param {HTMLFormElement} form */
function isEdited(form) {
  return [...form.elements].some((field) =>
    field instanceof HTMLSelectElement
      ? field.value !== (field.querySelector("[selected]")?.getAttribute("value") ?? "")
      : field instanceof HTMLInputElement && field.value !== field.defaultValue,
  );
}

/** Offers an action only while the ticks and the boxes say what it would take. */
export function offerActions() {
  const all = ticks();
  const ticked = all.filter((box) => box.checked).length;
  for (const button of document.querySelectorAll("button[data-needs]")) {
    const needs = button.getAttribute("data-needs");
    button.toggleAttribute("disabled", needs === "some" ? ticked === 0 : ticked !== Number(needs));
  }
  const master = document.getElementById("tick-all");
  if (master instanceof HTMLInputElement) {
    master.checked = ticked > 0 && ticked === all.length;
    master.indeterminate = ticked > 0 && ticked < all.length;
  }
  const filters = document.forms.namedItem("filters");
  const edited = filters !== null && isEdited(filters);
  filters?.querySelector("button")?.classList.toggle("primary", edited);
  for (const link of document.querySelectorAll("a[data-filtered]")) link.toggleAttribute("inert", edited);
}

/** Goes on with a search that the server broke off, until the page is full or the list ends. */
async function searchOn() {
  for (let link; (link = document.querySelector("a[data-search]")) instanceof HTMLAnchorElement; ) {
    const rows = document.querySelector("#rows tbody");
    if (!rows || rows.children.length >= FULL_PAGE) {
      link.textContent = "Search further back";
      return;
    }
    const page = document.hidden ? undefined : await fetchPage(link.href);
    if (!page) {
      await sleep();
      continue;
    }
    if (!page.getElementById("list-end")) return;
    rows.append(...page.querySelectorAll("#rows tbody tr"));
    const notice = page.getElementById("where-error");
    if (notice && !document.getElementById("where-error")) document.getElementById("rows")?.before(notice);
    show(page, ["list-end"]);
  }
}

/** @param {HTMLFormElement} form */
function applyFilters(form) {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (value) query.set(name, name === "since" || name === "until" ? withZone(String(value)) : String(value));
  }
  location.assign(`${location.pathname}?${query}`);
}

export function runLists() {
  // An arrow key changes a closed menu at each step, so there the form waits for its button.
  let byKeyboard = false;
  document.addEventListener("keydown", () => (byKeyboard = true));
  document.addEventListener("pointerdown", () => (byKeyboard = false));
  document.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLInputElement && target.id === "tick-all") for (const box of ticks()) box.checked = target.checked;
    offerActions();
  });
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && target.matches("#filters *") && !byKeyboard) target.form?.requestSubmit();
  });
  document.addEventListener("submit", (submit) => {
    if (!(submit.target instanceof HTMLFormElement && submit.target.matches("#filters"))) return;
    submit.preventDefault();
    applyFilters(submit.target);
  });
  document.addEventListener("shown", offerActions);
  // Back may bring a page as it was left, with the filters of the page that came next.
  addEventListener("pageshow", () => {
    document.forms.namedItem("filters")?.reset();
    offerActions();
  });
  offerActions();
  searchOn();
}
