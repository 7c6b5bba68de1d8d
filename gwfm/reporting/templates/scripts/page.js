// Starts the page, and follows its links and its printing.

document.documentElement.classList.add("script");
document.querySelectorAll(".listing").forEach(mountWritten);
const geneData = JSON.parse(document.getElementById("gene-data")?.textContent ?? "null");
const geneTables = geneData && new GeneTables(geneData);
const cards = [...document.querySelectorAll("details")];

function openCard(card) {
  card.open = true;
  geneTables?.mountLocus(card);
}

function shorten(stack) {
  const beyond = [...stack.children].slice(stack.dataset.rows ?? 8);
  if (beyond.length < 2) return;
  beyond.forEach((card) => card.classList.add("beyond"));
  const all = button(`List all ${whole(stack.children.length)} ${stack.dataset.label}`, () => {
    stack.classList.add("whole");
    all.remove();
  });
  stack.after(all);
}

// A link is #CARD or #CARD/GENE, so a marked gene survives a reload and can be bookmarked.
function reveal() {
  const [, anchor, geneId] = location.hash.match(/^#?([^/]*)(?:\/(.*))?/);
  const card = document.getElementById(anchor);
  if (card?.tagName !== "DETAILS") return;
  openCard(card);
  const locus = geneTables?.loci.get(anchor);
  if (locus && geneId !== undefined) {
    const wasInTable = card.querySelector("tbody").contains(document.activeElement);
    const wanted = new URLSearchParams(`id=${geneId}`).get("id");
    markGene(card, locus, locus.rows.find(({ gene }) => gene.gene_id === wanted), geneData.axis);
    const next = card.querySelector(wasInTable ? "[aria-current] a" : ".marked");
    (next ?? card.querySelector("summary")).focus({ preventScroll: true });
  }
  (card.querySelector(".marked") ?? card).scrollIntoView();
}

const closedBeforePrint = [];
addEventListener("beforeprint", () => {
  closedBeforePrint.push(...cards.filter((card) => !card.open));
  cards.forEach(openCard);
  for (const image of document.images) image.loading = "eager";
  listings.forEach((listing) => listing.showForPrint());
});
addEventListener("afterprint", () => {
  closedBeforePrint.splice(0).forEach((card) => (card.open = false));
  listings.forEach((listing) => listing.show());
});

for (const card of cards) {
  if (card.open) openCard(card);
  card.addEventListener("toggle", () => card.open && openCard(card));
}
document.querySelectorAll("[data-genes=all]").forEach((holder) => geneTables.mountAll(holder));
document.querySelectorAll(".stack").forEach(shorten);
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (link?.download) link.href = link.closest("figure").querySelector("img").src;
  // Following the same link again changes no hash.
  else if (link?.hash === location.hash) reveal();
  else if (target.dataset.copy) {
    target.textContent = copy(document.getElementById(target.dataset.copy).innerText);
  }
});
addEventListener("hashchange", reveal);
reveal();
