// Keeps a page fresh by fetching it again and changing only what differs.
import { foldJSON, sources } from "./json.js";
import { showTimes } from "./time.js";

// A page waits this many times as long as the server took, which bounds what it costs the relay.
const REST_FACTOR = 50;
const MIN_REST_MS = 2000;
const MAX_REST_MS = 30000;
// Rows hold still for this long after the pointer has moved over them.
const AIM_MS = 2000;
const FULL_PAGE = 50;
// These attributes are the reader's or a script's, and not the server's.
const OWN_ATTRIBUTES = ["open", "disabled", "data-said"];

/** @param {number} ms */
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** @param {string} state */
function say(state) {
  const pulse = document.getElementById("pulse");
  if (pulse && pulse.textContent !== state) pulse.textContent = pulse.dataset.state = state;
}

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

/** @param {Node} old @param {Node} fresh */
function same(old, fresh) {
  if (old.nodeName !== fresh.nodeName || idOf(old) !== idOf(fresh)) return false;
  return !(old instanceof Element && sources.has(old)) || sources.get(old) === fresh.textContent;
}

/** Makes old look like fresh. The nodes that stay keep their focus, folds and scroll. @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (sources.has(old) || old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map(idOf));
  for (const child of [...old.children]) if (idOf(child) && !wanted.has(idOf(child))) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    // Moving a node would drop its focus, so what stands before a named one goes instead.
    const named = idOf(child) && [...old.children].find((candidate) => same(candidate, child));
    while (named && next && next !== named && named.compareDocumentPosition(next) & Node.DOCUMENT_POSITION_PRECEDING) next = drop(next);
    if (next && same(next, child)) {
      morph(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
      if (next && !idOf(next) && next.nodeName === child.nodeName) next = drop(next);
    }
  }
  while (next) next = drop(next);
}

/** Removes a node, and returns the one after it. @param {ChildNode} node */
function drop(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

/** How long the server took over the last page, in milliseconds. */
let cost = 0;

/** Returns nothing if the relay does not answer. @param {string} url @param {AbortSignal} [signal] */
async function fetchPage(url, signal) {
  try {
    const answer = await fetch(url, { signal });
    if (answer.redirected) location.reload(); // the session has ended
    if (answer.redirected || answer.status >= 500) throw new Error(answer.statusText);
    cost = Number(answer.headers.get("Server-Timing")?.split("dur=")[1] ?? 0);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    showTimes(page);
    return page;
  } catch {
    if (!signal?.aborted) say("No answer");
    return undefined;
  }
}

/** @param {Document} page @param {string[]} ids */
function show(page, ids = ["main", "menu"]) {
  for (const id of ids) {
    const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (old && fresh) morph(old, fresh);
  }
  foldJSON();
}

/** Shows another URL's content in place. @param {string} url @param {AbortSignal} [signal] */
export async function load(url, signal) {
  const page = await fetchPage(url, signal);
  if (!page) return;
  say("");
  show(page);
}

/** Goes on with a search that the server broke off, until the page is full or the list ends. */
export async function searchOn() {
  for (let link; (link = document.querySelector("a[data-search]")) instanceof HTMLAnchorElement; ) {
    const rows = document.querySelector("#rows tbody");
    if (!rows || rows.children.length >= FULL_PAGE) {
      link.textContent = "Search further back";
      return;
    }
    const page = document.hidden ? undefined : await fetchPage(link.href);
    if (page && !page.getElementById("list-end")) return;
    if (page) {
      say("");
      rows.append(...page.querySelectorAll("#rows tbody tr"));
      show(page, ["list-end"]);
    } else {
      await sleep(MIN_REST_MS);
    }
  }
}

let aimedAt = -AIM_MS;

/** Reports whether a change now would move something from under the reader. */
function reading() {
  const rows = document.querySelector("#rows, [data-still]");
  if (getSelection()?.isCollapsed === false && !document.activeElement?.matches("input, textarea")) return true;
  if (!rows) return false;
  return performance.now() - aimedAt < AIM_MS || rows.getBoundingClientRect().top < 0 || rows.querySelector(":checked, :focus-visible") !== null;
}

/** Polls for as long as the server marks the page as live, and not while the tab is hidden. */
export async function keepLive() {
  document.addEventListener("pointermove", ({ target }) => {
    if (target instanceof Element && target.closest("#rows tbody, [data-still]")) aimedAt = performance.now();
  });
  const live = () => document.querySelector("main[data-live]") !== null;
  if (live()) say("Live");
  for (let rest = MIN_REST_MS / 2; live(); ) {
    await sleep(rest);
    if (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    rest = MIN_REST_MS / 2;
    if (reading()) {
      say("Held");
      continue;
    }
    const page = await fetchPage(location.href);
    rest = Math.min(Math.max(cost * REST_FACTOR, MIN_REST_MS), MAX_REST_MS);
    if (page && !reading()) {
      show(page);
      say(live() ? "Live" : "");
    }
  }
}
