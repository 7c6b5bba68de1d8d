"""Real traits whose causal genes are known from other work, run at default settings."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.calibration_experiments import Bench, Options
from benchmarks.timing import Row
from gwfm.pipeline.run.api import run

# Each study's column, what it measures, and the gene, with its id where the annotation needs that.
KNOWN = {
    "Heterogeneous-stock mice": [
        ("HDL", "HDL cholesterol", "Apoa2", "Apoa2"),
        ("ALP", "Alkaline phosphatase", "Alpl", "Alpl"),
        ("Albino", "Albinism", "Tyr", "Tyr"),
    ],
    "*Arabidopsis* accessions": [
        ("avrRpm1", "Response to avrRpm1", "RPM1", "AT3G07040"),
        ("avrPphB", "Response to avrPphB", "RPS5", "AT1G12220"),
        ("Na23", "Leaf sodium", "HKT1", "AT4G10310"),
    ],
    "Diversity Outbred mice": [("albino", "Albinism", "Tyr", "Tyr")],
    "*Arabidopsis* MAGIC lines": [
        ("bolting_days", "Days to bolting", "FRI", "AT4G00650"),
        ("bolting_days", "Days to bolting", "FLC", "AT5G10140"),
    ],
}


def known_genes(bench: Bench) -> Iterator[Row]:
    for number, (study, inputs) in enumerate(zip(KNOWN, _studies(bench), strict=True)):
        result = run(
            out=bench.out / f"known.{number}",
            trait=sorted({column for column, *_ in KNOWN[study]}),
            workers=bench.workers,
            associations=False,
            report=False,
            **inputs,
        )
        genes = result.genes.merge(result.loci[["locus", "n_genes", "set_size"]])
        for column, trait, gene, key in KNOWN[study]:
            named = (genes["gene"] == key) | (genes["gene_id"] == key)
            found = genes[named & (genes["trait"] == column)]
            row: Row = {"Study": study, "Trait": trait, "Gene": f"*{gene}*"}
            yield row | _placing(found)


def _placing(found: pd.DataFrame) -> Row:
    columns = ("In the set", "Rank", "Set size", "Genes in the locus")
    if found.empty:
        return dict.fromkeys(columns, "") | {"In the set": "no locus"}
    best = found.sort_values("rank").iloc[0]
    values = ("yes" if best["in_set"] else "no", *best[["rank", "set_size", "n_genes"]])
    return dict(zip(columns, values, strict=True))


def _studies(bench: Bench) -> list[Options]:
    """The inputs of each study, in the order of KNOWN."""
    data, mice, plants = bench.data, bench.inputs("mouse"), bench.inputs("Arabidopsis")
    sex = {"covariates": data / "mouse_hs/hs.covar.tsv", "covariate": "sex"}
    recla = data / "crosses/recla.zip"
    return [
        mice | sex | {"phenotypes": data / "mouse_hs/hs.pheno.tsv"},
        plants | {"phenotypes": data / "arabidopsis/atwell.pheno.tsv"},
        mice | {"genotypes": recla, "phenotypes": _albinism(recla, bench.out / "albino.csv")},
        plants | {"genotypes": data / "crosses/arabmagic_tair9.zip"},
    ]


def _albinism(cross: Path, path: Path) -> Path:
    with zipfile.ZipFile(cross) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("_covar.csv"))
        colours = pd.read_csv(archive.open(name), comment="#", index_col=0)["coat_color"].dropna()
    (colours == "WH").astype(int).rename("albino").to_csv(path)
    return path
