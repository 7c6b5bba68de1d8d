"""The methods paragraph of a run on summary statistics."""

from gwfm.reporting import wording
from gwfm.reporting.findings import Findings


def statistics_methods(findings: Findings) -> list[str]:
    """The sentences up to those on genes."""
    rows = [trait.row for trait in findings.traits]

    def span(column: str, form: str = ",") -> str:
        least, most = min(row[column] for row in rows), max(row[column] for row in rows)
        return f"{least:{form}} to {most:{form}}" if least < most else f"{least:{form}}"

    subject = rows[0]["trait"] if len(rows) == 1 else wording.count(len(rows), "trait")
    sentences = [
        f"We analysed summary statistics of {subject} from {span('n_samples')} samples with gwfm "
        f"{findings.record['versions']['gwfm']}, which implements CAVIAR-Gene (Hormozdiari et al. "
        "2015) across the genome.",
        f"Of {span('n_variants')} variants, {span('n_with_ld')} were matched "
        f"to a reference panel of {span('panel_samples')} samples, which gave their "
        "linkage disequilibrium (LD); significant variants that it lacked remained candidates.",
        f"Signals were found by forward selection at p < {span('threshold', '.2g')}"
        + (
            ", and the regions to fine-map were chosen by us."
            if findings.regions_were_given
            else ", and a locus spanned the variants in LD with a signal."
        ),
    ]
    if not any(locus.has_variants for locus in findings.loci):
        return sentences
    cap = max(locus.facts.max_causal for locus in findings.loci)
    return [
        *sentences,
        "The error of the panel's LD was estimated from the statistics, and matched that of "
        f"{span('effective_panel_samples')} samples of the study's population. The evidence at "
        "each locus was tempered for that error and for differences in sample size, and any "
        "variant that contradicted its neighbours was corrected.",
        f"Configurations of up to {wording.count(cap, 'causal variant')} were enumerated or "
        "sampled, but only of one where the panel's LD did not fit.",
    ]
