"""With a study's own genotypes as the panel: its statistics against `gwfm run --kinship none`.

python -m benchmarks.statistics_own --out /tmp/own
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

import gwfm
from benchmarks.statistics_loci import stretch
from gwfm.io.genotypes.bed import write_bed

_PEOPLE, _STRETCHES, _TRAITS, _CAUSAL = 3000, 15, 20, 4


def _write_study(out: Path) -> None:
    rng = np.random.default_rng(0)
    regions = {str(seed): stretch(seed, out) for seed in range(1, _STRETCHES + 1)}
    places = [(chrom, place) for chrom, region in regions.items() for place in region.positions]
    variants = pd.DataFrame(places, columns=["chrom", "position"])
    variants = variants.assign(variant=variants.index.map("v{}".format))
    dosages = np.vstack([region.study[:, :_PEOPLE] for region in regions.values()])
    ids, alleles = [f"p{n}" for n in range(_PEOPLE)], {"effect_allele": "A", "other_allele": "G"}
    write_bed(out / "study", dosages.astype(np.float32), variants.assign(**alleles), ids)
    traits = pd.read_csv(out / "study.fam", sep=r"\s+", usecols=[0, 1], names=["FID", "IID"])
    for number in range(_TRAITS):
        causal = dosages[rng.choice(len(dosages), _CAUSAL, replace=False)]
        effects = rng.uniform(6, 15, _CAUSAL) / causal.std(axis=1) / np.sqrt(_PEOPLE)
        traits[f"t{number}"] = effects @ causal + rng.standard_normal(_PEOPLE)
    traits.to_csv(out / "traits.tsv", sep="\t", index=False)
    genes = (
        f"{chrom}\t{start - 1}\t{end}\t{chrom}_{gene}\n"
        for chrom, region in regions.items()
        for gene, (start, end) in enumerate(region.genes)
    )
    (out / "genes.bed").write_text("".join(genes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    (out := parser.parse_args().out).mkdir(parents=True, exist_ok=True)
    _write_study(out)
    gwas = "plink2 --bfile study --pheno traits.tsv --glm allow-no-covars --threads 1 --out gwas"
    subprocess.run(gwas.split(), cwd=out, check=True, capture_output=True)
    store = gwfm.import_genotypes(out / "study.bed", out / "study.zarr").url
    common = {"genes": out / "genes.bed", "workers": 1, "report": False}
    given = {"genotypes": store, "phenotypes": out / "traits.tsv", "kinship": "none"}
    direct = gwfm.run(**common, **given, out=out / "direct").genes
    summary = pd.concat(
        gwfm.run(
            **common, statistics=out / f"gwas.{t}.glm.linear", reference=store, trait=t, out=out / t
        ).genes
        for t in (f"t{number}" for number in range(_TRAITS))
    )
    keys = ["trait", "chrom", "gene"]
    sides = (genes.groupby(keys)[["probability", "in_set"]].max() for genes in (direct, summary))
    both = pd.concat(sides, axis=1, keys=["direct", "summary"]).astype(float).fillna(0)
    differences = (both["direct"] - both["summary"]).abs().groupby(keys[:2]).max()
    found = both.groupby(keys[:2]).max().xs("in_set", axis=1, level=1).all(axis=1)
    print(f"{len(found)} chromosomes of a trait have a locus, {found.sum()} of them in both runs")
    print(f"The same gene set: {(differences['in_set'][found] == 0).sum()}")
    print("Largest difference in a gene's probability, at the median, 90% and most:")
    print(differences["probability"][found].quantile([0.5, 0.9, 1]).round(4).tolist())


if __name__ == "__main__":
    main()
