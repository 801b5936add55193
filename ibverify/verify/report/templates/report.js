const claims = [...document.querySelectorAll(".claim")];
const filter = document.querySelector("form");

function applyFilter() {
  const words = filter.words.value.toLowerCase().split(/\s+/);
  for (const claim of claims) {
    const fits = ["", claim.dataset.verdict].includes(filter.verdict.value);
    claim.hidden = !(fits && words.every((word) => claim.dataset.words.includes(word)));
  }
  for (const group of document.querySelectorAll(".claims")) group.hidden = !group.querySelector(".claim:not([hidden])");
  filter.count.value = `${claims.filter((claim) => !claim.hidden).length} of ${claims.length} claims`;
}

function reveal(hash) {
  const claim = claims.find((each) => `#${each.id}` === hash);
  if (!claim) return;
  if (claim.hidden) {
    filter.reset();
    applyFilter();
  }
  claim.open = true;
  claim.scrollIntoView();
}

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = claims.filter((claim) => !claim.open);
  for (const claim of openedForPrint) claim.open = true;
});
addEventListener("afterprint", () => {
  for (const claim of openedForPrint) claim.open = false;
});
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href")));
filter.addEventListener("input", applyFilter);
filter.addEventListener("submit", (event) => event.preventDefault());
filter.hidden = false;
applyFilter();
reveal(location.hash);
