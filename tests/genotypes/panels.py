"""Small panels, and plain writers of each format that share no code with the readers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwfm.io.genotypes.bed import write_bed


@dataclass
class Panel:
    variants: pd.DataFrame
    dosages: np.ndarray
    samples: list

    def take(self, rows):
        variants = self.variants.iloc[rows].reset_index(drop=True)
        return replace(self, variants=variants, dosages=self.dosages[rows])

    def rows(self):
        return zip(self.variants.itertuples(), self.dosages, strict=True)


def make_panel(sizes=None, n_samples=11, seed=0):
    """A sorted panel with `sizes[chrom]` variants on each chromosome, and a few missing calls."""
    sizes = sizes or {"1": 23, "2": 9, "10": 14, "X": 5}
    rng = np.random.default_rng(seed)
    total = sum(sizes.values())
    variants = pd.DataFrame(
        {
            "variant": [f"rs{row}" for row in range(total)],
            "chrom": np.repeat(list(sizes), list(sizes.values())),
            "position": np.concatenate([rng.integers(1, 9, n).cumsum() for n in sizes.values()]),
            "effect_allele": rng.choice(["A", "CT"], total),
            "other_allele": rng.choice(["G", "T"], total),
        }
    )
    dosages = rng.choice([0, 1, 2, np.nan], (total, n_samples), p=[0.4, 0.3, 0.25, 0.05])
    return Panel(variants, dosages.astype(np.float32), [f"s{i}" for i in range(n_samples)])


def as_bed(panel, prefix):
    write_bed(prefix, panel.dosages, panel.variants, panel.samples)
    return prefix.with_name(prefix.name + ".bed")


def write_vcf(path, samples, records, meta=()):
    """`records` are lines with spaces for tabs."""
    header = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
        *meta,
    ]
    body = [" ".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", *samples]), *records]
    path.write_text("\n".join(header + [line.replace(" ", "\t") for line in body]) + "\n")
    return path


def as_vcf(panel, path, field="GT"):
    def call(value):
        if field == "DS":
            return "." if np.isnan(value) else f"{value:.4f}"
        return "./." if np.isnan(value) else ("0/0", "1|0", "1/1")[int(value)]

    records = [
        f"{v.chrom} {max(v.position, 0)} {v.variant} {v.other_allele} {v.effect_allele} . . . "
        + " ".join([field, *map(call, values)])
        for v, values in panel.rows()
    ]
    contigs = [f"##contig=<ID={label}>" for label in panel.variants["chrom"].unique()]
    return write_vcf(path, panel.samples, records, contigs)


def as_bimbam(panel, path, separator=", ", newline="\n"):
    """Returns the genotypes and their positions file."""
    lines = [
        separator.join([v.variant, v.effect_allele, v.other_allele, *map("{:g}".format, values)])
        for v, values in panel.rows()
    ]
    path.write_bytes(newline.join(lines).replace("nan", "NA").encode())
    positions = path.with_suffix(".anno")
    panel.variants[["variant", "position", "chrom"]][::-1].to_csv(
        positions, header=False, index=False
    )
    return path, positions


def contents(store):
    return store.variants(0, store.n_variants).to_pandas(), store.dosages(0, store.n_variants)


def assert_holds(store, panel, tolerance=0):
    variants, dosages = contents(store)
    assert variants.to_dict("list") == panel.variants.to_dict("list")
    np.testing.assert_allclose(dosages, panel.dosages, rtol=0, atol=tolerance)


def as_hapmap(panel, path, iupac=False):
    single = {"GA": "R", "TA": "W"}
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
    lines = [[*header.split(), *panel.samples]]
    for v, values in panel.rows():
        other, effect = v.other_allele, v.effect_allele
        calls = ["NN" if np.isnan(x) else other * int(2 - x) + effect * int(x) for x in values]
        calls = [single.get(call, call[0]) for call in calls] if iupac else calls
        site = [v.variant, f"{other}/{effect}", v.chrom, str(v.position), "+"]
        lines.append([*site, *["NA"] * 6, *calls])
    path.write_text("".join("\t".join(line) + "\n" for line in lines))
    return path
