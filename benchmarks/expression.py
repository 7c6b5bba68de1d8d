"""The cis run beside QTLtools and tensorQTL: agreement, false discoveries, speed and scale.

python -m benchmarks.expression --out /tmp/expression peers|mice|scale
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gwfm
from benchmarks.expression_data import geuvadis, write_expression
from benchmarks.timing import DATA, GWFM, Row, fastest, print_table, timed
from gwfm.io.genotypes.bed import write_bed
from gwfm.signals.windows import q_values

FDR = 0.05
_MICE, _MOUSE_TRAITS, _WITH_AN_EQTL = 500, 600, 0.25
_SAMPLES, _VARIANTS_A_TRAIT, _SPACING, _COVARIATES = 500, 100, 1500, 30
_BLOCK, _FOUNDERS, _SWITCH = 10_000, 40, 0.01

# tensorQTL's own readers need PLINK files and more packages, so it is given arrays.
TENSORQTL = """
import sys, time, numpy as np, pandas as pd, torch
from tensorqtl import cis, read_phenotype_bed
torch.set_num_threads(1)
vcf = pd.read_csv(sys.argv[1], sep="\\t", skiprows=int(sys.argv[4]), index_col=2)
calls = vcf.iloc[:, 8:]
calls = pd.DataFrame(np.char.count(calls.to_numpy("S3"), b"1"), calls.index, calls.columns)
variants = pd.DataFrame({"chrom": vcf["#CHROM"], "pos": vcf["POS"]})
bed = pd.read_csv(sys.argv[2], sep="\\t", index_col=3)
places = pd.DataFrame({"chr": bed["#chr"], "pos": bed["end"]})
covariates = pd.read_csv(sys.argv[3], sep=" ", index_col=0).T
traits, started = bed.iloc[:, 5:], time.process_time()
cis.map_cis(calls, variants, traits, places, covariates.loc[traits.columns], nperm=1000, seed=1)
open(sys.argv[5], "w").write(str(time.process_time() - started))
"""


def _permutations(files: dict[str, Any], out: Path) -> list[object]:
    covariates = ["--cov", files["covariates"]] if "covariates" in files else []
    inputs = ["--vcf", files["genotypes"], "--bed", files["phenotypes"], *covariates]
    return ["QTLtools", "cis", *inputs, "--permute", 1000, "--out", out]


def _qtltools_genes(path: Path) -> set[str]:
    table = pd.read_csv(path, sep=" ", header=None)
    return set(table[0][q_values(table.iloc[:, -1].to_numpy(float)) <= FDR])


def _genes(out: Path) -> set[str]:
    traits = gwfm.RunResult(str(out)).traits
    return set(traits["trait"][traits["q_value"] <= FDR])


def _command(files: dict[str, Any], out: Path, *flags: str) -> list[object]:
    given = [word for name, path in files.items() for word in (f"--{name}", path)]
    return [*GWFM, "run", *given, "--workers", 1, "--out", out, *flags]


def peers(arguments: argparse.Namespace) -> Iterator[Row]:
    out, files = arguments.out, geuvadis(arguments.out)
    ours = fastest(2, out / "cis", _command(files, out / "cis", "--kinship", "none"))
    yield {"program": "gwfm, whole job", "CPU s": ours.cpu}
    yield {"program": "QTLtools", "CPU s": timed(_permutations(files, out / "qtltools.txt")).cpu}
    if arguments.tensorqtl:
        yield {"program": "tensorQTL, map_cis alone", "CPU s": tensorqtl(arguments.tensorqtl, out)}
    theirs, found = _qtltools_genes(out / "qtltools.txt"), _genes(out / "cis")
    yield {"QTLtools' genes": len(theirs), "gwfm's": len(found), "both": len(theirs & found)}


def tensorqtl(python: str, out: Path) -> float:
    files = geuvadis(out)
    top = pd.read_csv(files["genotypes"], sep="\0", header=None, nrows=5000, quoting=3)[0]
    paths = [files[name] for name in ("genotypes", "phenotypes", "covariates")]
    timed([python, "-c", TENSORQTL, *paths, top.str.startswith("##").sum(), out / "seconds"])
    return float((out / "seconds").read_text())


def mice(arguments: argparse.Namespace) -> Iterator[Row]:
    """Half of each trait's variance is polygenic, from the other chromosomes. Needs tabix."""
    out, rng = arguments.out, np.random.default_rng(arguments.seed)
    store = gwfm.import_genotypes(DATA / "mouse_hs/hs.bed", out / "mice.zarr")
    variants = store.variants(0, store.n_variants).to_pandas()
    variants = variants[variants["chrom"].str.isdigit() & (variants["chrom"] != "23")]
    chosen = np.sort(rng.choice(store.n_samples, _MICE, replace=False))
    dosages, ids = store.dosages(0, len(variants))[:, chosen], np.array(store.samples.ids)[chosen]
    units = (dosages - dosages.mean(axis=1, keepdims=True)) / (dosages.std(axis=1)[:, None] + 1e-9)
    rows = np.sort(rng.choice(len(variants), _MOUSE_TRAITS, replace=False))
    chroms, is_real = variants["chrom"].to_numpy(), rng.random(len(rows)) < _WITH_AN_EQTL
    background = (rng.normal(size=(len(rows), len(units))) * (chroms[rows, None] != chroms)) @ units
    values = background / background.std(axis=1, keepdims=True) + rng.normal(size=background.shape)
    values += 0.45 * is_real[:, None] * units[rows]
    names = np.array([f"gene{row}" for row in rows])
    bed, vcf = out / "mice.bed", out / "mice.vcf"
    places = variants["position"].to_numpy()
    write_expression(bed, chroms[rows], places[rows], pd.DataFrame(values, names, ids))
    sites = {"#CHROM": chroms, "POS": places, "ID": variants["variant"], "REF": "A", "ALT": "G"}
    sites |= {"QUAL": ".", "FILTER": ".", "INFO": ".", "FORMAT": "GT"}
    calls = pd.DataFrame(np.array(["0/0", "0/1", "1/1"])[dosages.astype(int)], columns=ids)
    header = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Calls">\n'
    header += "".join(f"##contig=<ID={chrom}>\n" for chrom in dict.fromkeys(chroms))
    vcf.write_text(header + pd.DataFrame(sites).join(calls).to_csv(sep="\t", index=False))
    for path, kind in ((bed, "bed"), (vcf, "vcf")):
        timed(["bgzip", "-f", path], ["tabix", "-f", "-p", kind, f"{path}.gz"])
    files = {"genotypes": f"{vcf}.gz", "phenotypes": f"{bed}.gz"}
    timed(_permutations(files, out / "mice.txt"), _command(files, out / "mice", "--no-report"))
    real = set(names[is_real])
    for program, found in (
        ("gwfm", _genes(out / "mice")),
        ("QTLtools", _qtltools_genes(out / "mice.txt")),
    ):
        yield {
            "program": program,
            "genes found": len(found),
            "false": len(found - real),
            "power": len(found & real) / len(real),
        }


def scale(arguments: argparse.Namespace) -> Iterator[Row]:
    """Mosaics of 40 haplotypes, with 30 covariates, a mixed model, and eQTLs for 40% of genes."""
    out, rng, n_traits = arguments.out, np.random.default_rng(arguments.seed), arguments.traits
    rows, ids = np.arange(n_traits * _VARIANTS_A_TRAIT), [f"s{i}" for i in range(_SAMPLES)]
    chrom, offset = np.divmod(rows, len(rows) // 20)
    variants = pd.DataFrame(
        {"variant": [f"rs{row}" for row in rows], "chrom": (chrom + 1).astype(str)}
    )
    variants = variants.assign(
        position=(offset + 1) * _SPACING, effect_allele="A", other_allele="G"
    )
    eqtls = []

    def blocks() -> Iterator[Any]:
        for start in range(0, len(rows), _BLOCK):
            shape = min(_BLOCK, len(rows) - start), 2 * _SAMPLES
            spans = rng.random(shape, np.float32) < _SWITCH
            founders = rng.integers(_FOUNDERS, size=shape)[
                np.cumsum(spans, axis=0), range(shape[1])
            ]
            # Neighbouring variants often arose on one branch, and so split the founders alike.
            splits = rng.random((shape[0], _FOUNDERS)) < rng.uniform(0.05, 0.5, (shape[0], 1))
            splits = splits[np.arange(shape[0]) // 50 * 5 + rng.integers(8, size=shape[0])]
            dosages = np.take_along_axis(splits, founders, 1).reshape(-1, _SAMPLES, 2).sum(axis=2)
            eqtls.append(dosages[::_VARIANTS_A_TRAIT].copy())
            yield dosages

    write_bed(out / "large", blocks(), variants, ids)
    causes, genes = np.vstack(eqtls), variants[::_VARIANTS_A_TRAIT]
    sizes = rng.uniform(0.2, 0.7, (n_traits, 1)) * (rng.random((n_traits, 1)) < 0.4)
    values = sizes * causes / (causes.std(axis=1)[:, None] + 1e-9) + rng.normal(size=causes.shape)
    names, starts = [f"gene{i}" for i in range(n_traits)], genes["position"].to_numpy()
    files = {"genotypes": out / "large.bed"}
    files |= {name: out / f"large.{name}.bed" for name in ("phenotypes", "genes")}
    files["covariates"] = out / "large.covariates.tsv"
    write_expression(
        files["phenotypes"], genes["chrom"].to_numpy(), starts, pd.DataFrame(values, names, ids)
    )
    bounds = pd.DataFrame({"c": genes["chrom"], "s": starts, "e": starts + 30_000, "n": names})
    bounds.to_csv(files["genes"], sep="\t", index=False, header=False)
    covariates = pd.DataFrame(rng.normal(size=(_SAMPLES, _COVARIATES)), ids).add_prefix("PC")
    covariates.rename_axis("IID").to_csv(files["covariates"], sep="\t")
    timing = fastest(1, out / "large", _command(files, out / "large"))
    written = sum(path.stat().st_size for path in (out / "large").rglob("*") if path.is_file())
    yield {
        "traits": n_traits,
        "variants": len(rows),
        "loci": len(gwfm.RunResult(str(out / "large")).loci),
        "wall s": timing.wall,
        "CPU s": timing.cpu,
        "peak GB": timing.peak_gb,
        "GB written": written / 1e9,
    }


def main() -> None:
    parts = {part.__name__: part for part in (peers, mice, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--traits", type=int, default=20_000, help="for scale")
    parser.add_argument("--tensorqtl", metavar="PYTHON", help="a Python that has tensorQTL")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    print_table(parts[arguments.part](arguments))


if __name__ == "__main__":
    main()
