// The address holds the search and the claim last opened. Each history entry holds the open claims and the scroll position.
const claims = [...document.querySelectorAll(".claim")];
const groups = [...document.querySelectorAll(".claims")];
const filter = document.querySelector("form");
const textOf = (elements) => [...elements].map((element) => element.textContent).join(" ").toLowerCase();

// A claim's names, its heading, and its words without the proof. A match in an earlier one ranks higher.
const texts = new Map(claims.map((claim) => {
  const names = `${claim.id} ${claim.dataset.place}`.toLowerCase();
  const heading = `${names} ${claim.dataset.authors.toLowerCase()} ${textOf([claim.firstElementChild])}`;
  const body = claim.querySelectorAll(":scope > dl > dd:not(.related, .command, :has(.proof))");
  return [claim, [names, heading, `${heading} ${textOf(body)}`]];
}));

// A word matches the beginning of a word. With a number after it, as in "Lemma 2", the two match only together.
function patternsFor(query) {
  const escaped = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return [...query.toLowerCase().matchAll(/([a-z]+)\.?\s*(\d+(?:\.\d+)?)(?!\S)|\S+/g)].map(([whole, word, number]) =>
    new RegExp(`(?<![a-z0-9])${word ? `${word}[a-z]*\\.?\\s*${escaped(number)}(?!\\d)` : escaped(whole)}`));
}

// Sort the children by rank. Moving an element makes the browser lay it out again, so those in order stay where they are.
function arrange(parent, children, ranks) {
  const sorted = children.filter((child) => !child.hidden).sort((a, b) => ranks.get(a) - ranks.get(b));
  const current = [...parent.children].filter((child) => sorted.includes(child));
  if (sorted.some((child, place) => child !== current[place])) parent.append(...sorted);
}

function applyFilter() {
  const patterns = patternsFor(filter.q.value);
  const phrase = filter.q.value.trim().toLowerCase();
  const ranks = new Map();
  for (const claim of claims) {
    const level = texts.get(claim).findIndex((text) => patterns.every((pattern) => pattern.test(text)));
    claim.hidden = level < 0 || !["", claim.dataset.verdict].includes(filter.verdict.value);
    ranks.set(claim, claim.hidden ? 9 : level + (texts.get(claim)[level].includes(phrase) ? 0 : 0.5));
  }
  for (const group of groups) {
    const own = claims.filter((claim) => claim.parentNode === group);
    arrange(group, own, ranks);
    group.hidden = own.every((claim) => claim.hidden);
    ranks.set(group, Math.min(...own.map((claim) => ranks.get(claim))));
  }
  arrange(document.querySelector(".list"), groups, ranks);
  filter.count.value = `${claims.filter((claim) => !claim.hidden).length} of ${claims.length} claims`;
}

function address(hash = location.hash) {
  const search = new URLSearchParams([...new FormData(filter)].filter(([, value]) => value));
  return Object.assign(new URL(location), { search, hash });
}

function remember(hash) {
  const open = claims.filter((claim) => claim.open).map((claim) => claim.id);
  history.replaceState({ open, y: scrollY }, "", address(hash));
}

// Make the page show what the address and the history entry say.
function restore() {
  const search = new URLSearchParams(location.search);
  filter.q.value = search.get("q") ?? "";
  filter.verdict.value = search.get("verdict") ?? "";
  filter.verdict.selectedIndex = Math.max(filter.verdict.selectedIndex, 0);
  applyFilter();
  const target = document.getElementById(location.hash.slice(1));
  for (const claim of claims) claim.classList.toggle("current", claim === target);
  if (history.state) {
    for (const claim of claims) claim.open = history.state.open.includes(claim.id);
    return scrollTo(0, history.state.y);
  }
  if (target?.hidden) {
    filter.reset();
    applyFilter();
  }
  if (claims.includes(target)) {
    target.open = true;
    target.firstElementChild.focus({ preventScroll: true, focusVisible: false });
  }
  target?.scrollIntoView();
  remember();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const claim = event.target.closest(".claim > summary")?.parentNode;
  const zoom = event.target.closest(".zoom");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    remember();
    history.pushState(null, "", address(link.getAttribute("href")));
    restore();
  } else if (claim) {
    event.preventDefault();
    claim.open = !claim.open;
    remember(claim.open ? `#${claim.id}` : location.hash === `#${claim.id}` ? "" : location.hash);
  } else if (zoom) {
    zoom.setAttribute("aria-pressed", zoom.getAttribute("aria-pressed") !== "true");
  }
});

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = claims.filter((claim) => !claim.open);
  for (const claim of openedForPrint) claim.open = true;
});
addEventListener("afterprint", () => {
  for (const claim of openedForPrint) claim.open = false;
});

filter.addEventListener("input", () => {
  applyFilter();
  remember("#the-claims");
});
filter.addEventListener("submit", (event) => event.preventDefault());
filter.hidden = "unneeded" in filter.dataset;
history.scrollRestoration = "manual";
addEventListener("popstate", restore);
// The figures have their sizes only once the page has loaded.
addEventListener("load", () => {
  restore();
  addEventListener("scrollend", () => remember());
});
