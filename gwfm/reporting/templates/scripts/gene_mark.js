// One gene of a locus, marked in its table and figure until the reader chooses another.

// `axis` has the edges of the figure's main column, as shares of its width.
function markGene(card, locus, row, axis) {
  locus.marked = row;
  locus.listing.show();
  card.querySelectorAll(".marker, .marked").forEach((element) => element.remove());
  if (!row) return;
  const { gene } = row;
  const [first, last] = locus.extent;
  const isInView = gene.chrom === locus.chrom && gene.end >= first && gene.start <= last;
  const facts = [
    `rank ${whole(row.rank)}`,
    `probability ${percent(row.probability)}`,
    `${row.inSet ? "in" : "not in"} the set of ${whole(locus.setSize)}`,
    ...(isInView ? [] : ["outside the figure"]),
  ];
  const line = make("p", { className: "marked", tabIndex: -1 });
  const clear = button("Clear the mark", () => (location.hash = `${locus.anchor}/`));
  line.append(make("span", {}, make("b", {}, gene.gene), ` for ${locus.trait} on ${locus.place}: ${facts.join(", ")}.`), clear);
  card.querySelector(".locus-figure").prepend(line);
  const picture = card.querySelector(".locus-figure .picture");
  if (picture && isInView) drawMarker(picture, gene, locus.extent, axis);
}

function drawMarker(picture, gene, [first, last], [left, right]) {
  const [start, end] = [gene.start, gene.end].map(
    (base) => 100 * (left + (right - left) * Math.min(Math.max((base - first) / (last - first), 0), 1)),
  );
  const marker = make("div", { className: "marker" }, make("span", {}, gene.gene));
  Object.assign(marker.style, { left: `${start}%`, width: `${end - start}%` });
  picture.append(marker);
  // On a phone the figure is wider than the screen.
  picture.parentElement.scrollLeft = marker.offsetLeft - picture.parentElement.clientWidth / 2;
}
