"""Time and peak memory of whole runs on large panels."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import GWFM, Row, timed

SIZES = ((2000, 200_000), (2000, 2_000_000), (15_000, 100_000))
_CHROMOSOMES = 20
_BLOCK = 1000
_CAUSAL_BLOCKS = 4


def write_panel(folder: Path, n_samples: int, n_variants: int) -> None:
    """Unlinked variants, made as packed bytes so that billions of calls take seconds."""
    rng = np.random.default_rng(1)
    trait = rng.standard_normal(n_samples)
    n_blocks = n_variants // _BLOCK
    with (folder / "panel.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for block in range(n_blocks):
            bits = rng.integers(0, 256, (_BLOCK, n_samples // 4), np.uint8)
            # PLINK's code 01 is a missing call: make it the heterozygote, 10.
            missing = bits & ~(bits >> 1) & 0b01010101
            bits ^= missing | (missing << 1)
            bed.write(bits.tobytes())
            if block % (n_blocks // _CAUSAL_BLOCKS) == 0:
                codes = np.unpackbits(bits[_BLOCK // 2], bitorder="little").reshape(-1, 2)
                trait += codes.sum(axis=1) * 12 / np.sqrt(n_samples)
    per_chromosome = n_variants // _CHROMOSOMES
    places = [
        (1 + row // per_chromosome, 1000 * (1 + row % per_chromosome)) for row in range(n_variants)
    ]
    bim = (f"{chrom}\tv{chrom}_{position}\t0\t{position}\tA\tC\n" for chrom, position in places)
    (folder / "panel.bim").write_text("".join(bim))
    (folder / "panel.fam").write_text("".join(f"s{i} s{i} 0 0 0 -9\n" for i in range(n_samples)))
    values = "".join(f"s{index}\t{value:.5f}\n" for index, value in enumerate(trait))
    (folder / "trait.tsv").write_text(f"IID\ty\n{values}")
    genes = places[:: max(n_variants // 20_000, 1)]
    lines = (f"{chrom}\t{start}\t{start + 3000}\tG{chrom}_{start}\n" for chrom, start in genes)
    (folder / "genes.bed").write_text("".join(lines))


def rows(sizes: tuple[tuple[int, int], ...] = SIZES) -> Iterator[Row]:
    for n_samples, n_variants in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_panel(folder, n_samples, n_variants)
            inputs = ["--genotypes", folder / "panel.bed", "--phenotypes", folder / "trait.tsv"]
            run = timed(
                [*GWFM, "run", *inputs, "--genes", folder / "genes.bed", "--out", folder / "o"]
            )
            yield {
                "samples": f"{n_samples:,}",
                "variants": f"{n_variants:,}",
                "wall s": run.wall,
                "CPU s": run.cpu,
                "peak GB": run.peak_gb,
                "loci": len((folder / "o/loci.tsv").read_text().splitlines()) - 1,
                "report MB": (folder / "o/report.html").stat().st_size / 1e6,
            }
