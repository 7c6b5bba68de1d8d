"""A methods paragraph that says what this run did, with its sources."""

from collections.abc import Iterable, Iterator

from gwfm.reporting import wording
from gwfm.reporting.findings import Findings
from gwfm.reporting.statistics_methods import statistics_methods
from gwfm.store.runs.folder import Record
from gwfm.store.runs.results import Row

CAVIAR_GENE = (
    "Hormozdiari F, Kichaev G, Yang WY, Pasaniuc B, Eskin E (2015). Identification of causal "
    "genes for complex traits. Bioinformatics 31(12):i206-i213. doi:10.1093/bioinformatics/btv240"
)
GRAPHICAL_MODELS = (
    "Abel and Thomas (2011). Case-control association testing by graphical modeling for the "
    "Genetic Analysis Workshop 17 mini-exome sequence data. BMC Proceedings 5(Suppl 9)."
)
_COLOCALIZATION = (
    "Each signal was compared with the cis signals of nearby genes. The probability of a shared "
    "causal variant (coloc's PP.H4) was computed from the fine-mapped posteriors, and the genes "
    "were ranked again with that evidence."
)
_GRAPH_TRANSFORMS = {
    "none": "Quantitative outcomes were not transformed",
    "rank-normal": "Each quantitative outcome was regressed on ancestry and the covariates, and "
    "its residuals were replaced by the normal quantiles of their ranks (a rank-normal transform)",
}


def run_methods(findings: Findings) -> str:
    settings, is_summary = findings.settings, findings.is_of_statistics
    sentences = statistics_methods(findings) if is_summary else [*_scan(findings), _loci(findings)]
    if any(locus.has_variants for locus in findings.loci):
        sentences += () if is_summary else _posterior(findings)
        sentences += _genes(findings) if settings["genes"] or settings["gene_map"] else ()
    if findings.record.get("expression"):
        sentences.append(_COLOCALIZATION)
    return " ".join(sentences)


def _range(values: Iterable[int]) -> str:
    ordered = sorted(values)
    return f"{ordered[0]:,}" + f" to {ordered[-1]:,}" * (ordered[0] < ordered[-1])


def _scan(findings: Findings) -> Iterator[str]:
    settings, rows = findings.settings, [trait.row for trait in findings.traits]
    subject = rows[0]["trait"] if len(rows) == 1 else wording.count(len(rows), "trait")
    yield (
        f"We analysed {subject} in {_range(row['n_samples'] for row in rows)} samples with gwfm "
        f"{findings.record['versions']['gwfm']}, which implements CAVIAR-Gene (Hormozdiari et al. "
        "2015) across the genome."
    )
    if settings["transform"] == "rank-normal":
        yield "Trait values were replaced by the normal quantiles of their ranks."
    yield _founders(findings) if findings.is_cross else _variants(findings)
    if any(row.get("n_genotypes", 0) < row.get("n_records", 0) for row in rows):
        yield "Records of one genotype were reduced to their adjusted mean, weighted by precision."
    if settings.get("environment"):
        yield (
            "Where lines shared sites, the groups of sites on up to three leading axes of their "
            "interaction were also analysed apart, and shared 30% of the error rate."
        )
    if settings.get("weights"):
        yield f"Records were weighted by {settings['weights']}."
    yield from _model(findings)


def _model(findings: Findings) -> Iterator[str]:
    rows, covariates = [trait.row for trait in findings.traits], _covariates(findings)
    is_short = findings.kinship == "region" and wording.is_missing(rows[0]["heritability"])
    if findings.kinship == "none" or is_short:
        yield f"Association was tested in a linear model with no kinship{covariates}."
        if is_short:
            yield (
                "The region's own kinship was added to the test of a peak where it explained "
                "significantly more of the trait."
            )
        return
    kinship = "a supplied kinship matrix"
    if not findings.settings["kinship"]:
        source = "founder probabilities" if findings.is_cross else "standardised genotypes"
        kinship = f"a kinship matrix computed from the {source}"
        kinship += " of the other chromosomes" * findings.is_loco
        kinship += " of the region" * (findings.kinship == "region")
    yield (
        f"Association was tested in a linear mixed model with {kinship}{covariates}; "
        "variance components were estimated by restricted maximum likelihood."
    )
    if rank := findings.record.get("kinship_summary"):
        # Each trait's own number of samples decides, and the record does not say for which it did.
        is_for_all = len({row["n_samples"] for row in rows}) == 1
        yield (
            f"{'The' if is_for_all else 'For traits with many samples, the'} kinship was "
            f"summarised by {rank:,} local principal components. The genetic variance that these "
            "leave out was estimated from the inflation of the scores, and added to the model "
            "with a safety margin."
        )
    elif findings.record.get("has_genetic_margin"):
        yield (
            "Where a trait had over three samples for each marker, its tests raised the genetic "
            "variance by a safety margin, for markers that tag many small effects."
        )


def _variants(findings: Findings) -> str:
    settings, tested = findings.settings, (trait.row["n_tested"] for trait in findings.traits)
    where = " in each trait's window" * (findings.cis_window is not None)
    return (
        f"We tested the {_range(tested)} variants{where} that "
        f"had at most {wording.level(settings['max_missing'])} missing calls, a minor allele "
        f"frequency of at least {settings['min_maf']:g} and at least "
        f"{wording.count(settings['min_carriers'], 'carrier')} of the minor allele."
    )


def _founders(findings: Findings) -> str:
    cross, rows = findings.record["cross"], [trait.row for trait in findings.traits]
    return (
        f"The samples were taken as {cross['description']}. The probabilities of their "
        f"{len(cross['founders'])} founders were inferred by a hidden Markov model, with Haldane's "
        f"map function and a genotyping error rate of {findings.settings['genotype_error']:g}, and "
        f"the founders' effects were tested at {_range(row['n_tested'] for row in rows)} positions."
    )


def _covariates(findings: Findings) -> str:
    columns = [trait.row["n_covariates"] for trait in findings.traits]
    if not any(columns):
        return " and no covariates"
    settings = findings.settings
    given = [*settings["covariate"], *settings["categorical"], settings.get("environment")]
    names: list[str] = list(dict.fromkeys(filter(None, given)))
    if findings.record.get("adjusts_for_sex") and "sex" not in map(str.casefold, names):
        names.append("sex")
    # A merged folder has the settings of only its first run.
    are_all_named = settings["covariate"] or not settings["covariates"]
    if names and are_all_named and not findings.record.get("runs"):
        return f", adjusting for {wording.listed(names, 20)}"
    return f", adjusting for covariates ({_range(columns)} fixed effect{'s' * (max(columns) > 1)})"


def _loci(findings: Findings) -> str:
    alpha = findings.settings["alpha"]
    if findings.cis_window is not None:
        merged = " of each of the runs that were merged" * bool(findings.record.get("runs"))
        return (
            f"Each trait was tested within {findings.cis_window:,} bases of its position. The best "
            "test of its window was compared with those of 1,000 null traits drawn from the fitted "
            "model, allowing for the trait's distribution. Traits were fine-mapped at a "
            f"Benjamini-Hochberg false discovery rate of {alpha:g}{merged}."
        )
    refit = ", with the variance components estimated anew beside each"
    signals = (
        f"Independent signals were found by forward selection{refit * (findings.kinship != 'none')}"
        ". Additive effects were tested, as were dominant, recessive and overdominant ones where "
        "all three genotypes were common enough. The tests were by likelihood ratio, with a "
        "saddlepoint correction for the trait's distribution, at a genome-wide error rate of "
        f"{alpha:g}"
    )
    if findings.is_cross:
        signals = (
            "Independent QTLs were found by forward selection and likelihood ratio tests, at a "
            f"genome-wide error rate of {alpha:g} in traits simulated from the fitted polygenic "
            "model"
        )
        if findings.is_loco and findings.settings["loco"] is None:
            signals += (
                ". If a trait showed a polygenic background, its QTLs also had to be significant "
                "with the whole genome's kinship"
            )
    # The page describes the release that made the results, which need not be this one.
    if findings.kinship is None:
        signals = (
            "Independent signals were found by forward selection, requiring both a Wald and a "
            f"saddlepoint p-value below {alpha:g} divided by the number of variants tested"
        )
    if findings.record.get("runs"):
        runs = wording.count(len(findings.record["runs"]), "run")
        return f"{signals}. The loci of {runs} were merged."
    if findings.regions_were_given:
        return f"{signals}. The regions to fine-map were chosen by us."
    if not findings.loci and not findings.missing:
        return f"{signals}; none was significant."
    if findings.is_cross:
        return f"{signals}."
    return (
        f"{signals}, and a locus spanned the variants in linkage disequilibrium (LD) with a signal."
    )


def _allowed_for(findings: Findings) -> str:
    terms = {
        "kinship": findings.kinship != "none",
        "covariates": any(trait.row["n_covariates"] for trait in findings.traits),
        "the trait's other loci": findings.cis_window is None,
    }
    named = [term for term, applies in terms.items() if applies]
    return f", allowing for {wording.listed(named)}" * bool(named)


def _posterior(findings: Findings) -> Iterator[str]:
    settings, allowing = findings.settings, _allowed_for(findings)
    if findings.is_cross:
        catalogued = "catalogued founder variants, " * bool(settings["founder_variants"])
        yield (
            f"At each position of a locus, the evidence was averaged over {catalogued}splits of "
            f"the founders into two alleles, and allelic series{allowing}. Configurations of "
            "several QTLs were enumerated."
        )
        return
    yield f"Each locus was fine-mapped from score statistics and their correlations{allowing}."
    methods = {locus.row["method"] for locus in findings.loci} - {"none"}
    how = "enumerated in full" if methods == {"exact"} else "sampled with importance weights"
    how = "enumerated in full or, where too many, sampled" if len(methods) > 1 else how
    cap = settings["max_causal"] or max(locus.facts.max_causal for locus in findings.loci)
    prior = f"of {settings['gamma']:g}" if settings["gamma"] else "scaled to the panel and locus"
    prior += " unless a supplied list gave one" * bool(settings["priors"])
    variance = settings["prior_variance"]
    effect = f"of {variance:g}" if variance else "scaled to the strongest statistic"
    residual = "integrated out" if settings["residual_variance"] == "unknown" else "taken as known"
    yield (
        f"Configurations of up to {cap} causal variants were {how}. Each variant had a prior "
        f"probability {prior}, and its non-centrality a prior variance {effect}; the residual "
        f"variance was {residual}."
    )


def _genes(findings: Findings) -> Iterator[str]:
    settings = findings.settings
    if settings["gene_map"]:
        yield "Variants were assigned to genes by a supplied map."
    elif findings.is_cross:
        yield "A QTL was taken to act on the gene nearest to it."
    elif settings["assignment"] == "nearest":
        yield "Each variant was assigned to its nearest gene."
    else:
        yield (
            "Since a causal variant need not be genotyped, each variant's probability was shared "
            "among the genes of the stretch that it tags."
        )
        if any(locus.facts.knows_neighbours for locus in findings.loci):
            yield (
                "Where markers were dense, a variant could also act on neighbouring genes, by its "
                "distance to their ends."
            )
    rho, among = wording.level(settings["rho"]), ""
    if settings["candidate_genes"]:
        among = " and that its causal genes are on a supplied list of candidates"
    if settings["set_rule"] == "weights":
        yield f"We report the genes that hold {rho} of the locus's summed gene probabilities."
    else:
        yield (
            f"We report a set of genes that holds every causal gene with posterior probability "
            f"{rho}, given that the locus has a signal{among}."
        )


def _graph_prior(settings: Row) -> str:
    favoured = ["further variants in a gene that already had one"] * settings["gene_prior"]
    if settings["pathway_genes"]:
        favoured.append(f"a supplied list of genes (by odds of {settings['pathway_odds']:g})")
    return f", under a prior that favoured {wording.listed(favoured)}" * bool(favoured)


def graph_methods(record: Record) -> str:
    settings, outcomes = record["settings"], record["outcomes"]
    population = (
        "population labels" if settings["population"] else "ancestry inferred from the genotypes"
    )
    variants = wording.count(record["counts"]["variants analysed"], "variant")
    names = [*(outcome["name"] for outcome in outcomes), *settings["covariate"]]
    variables = [wording.count(len(names), "variable")] if len(names) > 20 else names
    if settings["covariates"] and not settings["covariate"]:
        variables.append("the supplied covariates")
    phase = "taken as given" if settings["phased"] else "inferred under a graphical model of LD"
    scoring = (
        "Continuous variables were cut into tertiles, and the neighbours of each outcome in the "
        "graph of highest penalised likelihood were taken as associated."
        if settings["scoring"] == "paper"
        else f"Each edge's probability was averaged over models{_graph_prior(settings)}. Variants "
        "that could not be told apart were grouped, and the best variant of a group was selected "
        "if the group's summed probability exceeded one half."
    )
    transform = ""
    if not all(outcome["case"] for outcome in outcomes):
        transform = _GRAPH_TRANSFORMS[settings["transform"]]
        transform += " in the tests of effects" * (settings["scoring"] == "paper") + ". "
    return (
        f"We fitted a graphical model of {', '.join([*variables, population])} and {variants} in "
        f"{_range(outcome['people'] for outcome in outcomes)} people with gwfm "
        f"{record['versions']['gwfm']}, following Abel and Thomas (2011). {transform}Haplotype "
        f"phase was {phase}. Variants were pruned chromosome by chromosome to those linked to an "
        f"outcome or covariate, and the rest were fitted jointly across the genome. {scoring}"
    )
