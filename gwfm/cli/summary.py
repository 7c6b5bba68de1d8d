"""The closing summary of a run: its loci and their top genes."""

from textwrap import fill

from gwfm.errors import some
from gwfm.reporting.wording import count, stretch
from gwfm.store.runs.folder import REPORT, RunFolder
from gwfm.store.runs.results import Results, Row

_LOCI_SHOWN = 30
_GENES_SHOWN = 5
_NEAR_MISSES_SHOWN = 5
_WIDTH = 100


def summarise(out: str) -> str:
    folder = RunFolder(out)
    results = Results(folder)
    index = results.index()
    traits = count(len(index.traits), "trait", "traits")
    if index.loci:
        lines = [f"{count(len(index.loci), 'locus', 'loci')} in {traits}."]
    elif "cis_window" in index.identity:
        lines = [f"No cis signal is significant in {traits}. traits.tsv has their q-values."]
    else:
        lines = [f"No locus is significant in {traits}. To fine-map one anyway, give --region."]
    for result in results.read_loci(index.loci[:_LOCI_SHOWN]):
        lines += ["", *_describe(result)]
    if len(index.loci) > _LOCI_SHOWN:
        lines += ["", f"... and {len(index.loci) - _LOCI_SHOWN} more in loci.tsv"]
    lines += _near_misses(index.near_misses())
    record = folder.record()
    if choices := [*record.get("losses", ()), *record.get("choices", ())]:
        lines += ["", *(fill(choice, _WIDTH) for choice in choices)]
    if unusable := record.get("unusable_traits"):
        lines += ["", f"Not analysed, as run.log explains: {some(unusable)}"]
    if record.get("settings", {}).get("genes") or record.get("settings", {}).get("gene_map"):
        lines += ["", f"Genes:  {folder.locate('genes.tsv')}"]
    else:
        lines += ["", f"Loci:   {folder.locate('loci.tsv')}"]
    if folder.exists(REPORT):
        lines.append(f"Report: {folder.locate(REPORT)}")
    return "\n".join(lines)


def _near_misses(rows: list[Row]) -> list[str]:
    if not rows:
        return []
    number = count(len(rows), "near miss", "near misses")
    strongest = sorted(rows, key=lambda row: row["p"])[:_NEAR_MISSES_SHOWN]
    line = "  {trait} {chrom}:{position} (p = {p:.1e}): {reason}"
    return ["", f"{number} in near_misses.tsv:", *(line.format(**row) for row in strongest)]


def _describe(result: Row) -> list[str]:
    locus, genes = result["locus"], result["genes"]
    lines = [locus["locus"]]
    if result["variants"]:
        mode = "" if locus.get("mode") in (None, "additive") else f", {locus['mode']}"
        lines.append(
            f"  lead {locus['lead_variant']} (p = {locus['lead_p']:.1e}{mode}), "
            f"{locus['expected_signals']:.1f} signals expected"
        )
    if "lod" in locus:
        interval = stretch(locus["interval_start"], locus["interval_end"], locus["unit"])
        lines.append(f"  LOD {locus['lod']:.1f}, interval {interval}")
    if locus.get("environments"):
        lines.append(f"  strongest at {locus['environments']}")
    if genes and genes["gene"]:
        pairs = zip(genes["gene"], genes["probability"], strict=True)
        top = some((f"{gene} {probability:.2f}" for gene, probability in pairs), _GENES_SHOWN)
        lines += [
            f"  set of {count(locus['set_size'], 'gene', 'genes')}, "
            f"with probability {locus['set_probability']:.2f}",
            f"  top genes: {top or 'none'}",
        ]
    if best := result.get("expression"):
        lines.append(f"  colocalises best with {best['gene']}: {best['probability']:.2f}")
    return [*lines, *([f"  note: {locus['notes']}"] if locus["notes"] else [])]
