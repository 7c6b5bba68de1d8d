"""Whatever is done to a valid file, its parser gives a result or an InputError, and soon."""

import os
import re
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from gwfm.errors import InputError
from gwfm.io.annotation.genes import read_genes
from gwfm.io.annotation.regions import read_regions
from gwfm.io.annotation.variant_lists import read_gene_map, read_priors
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.io.samples.kinship import open_kinship
from gwfm.io.samples.phenotypes import read_study
from gwfm.io.statistics.ld import read_ld
from gwfm.io.statistics.summary import read_statistics
from gwfm.store.genotypes.source import Samples

MUTANTS = int(os.environ.get("GWFM_MUTANTS", "60"))
MOST_SECONDS, MOST_BYTES = 20, 200e6
IDS = [f"s{index}" for index in range(12)]
SAMPLES = Samples(IDS, IDS, len(IDS))
SQUARE = pd.DataFrame(np.cov(np.random.default_rng(0).normal(size=(12, 40))).round(3), IDS, IDS)
TOKENS = [
    *'\t ,;"\n\r#=/|:-.0\0é',
    *["", "NA", "inf", "1e999", "-1", "9" * 25, "1e-400", "A", "s1", "chr", "1,5", "\n\n", "_"],
]
MAP = "1\tm1\t0\t10\n1\tm2\t0\t20\n2\tm3\t0\t5\n"


def lines(header, row):
    return header + "".join(row.format(i=i, id=name, x=i * 7 % 3) for i, name in enumerate(IDS))


def genotypes(url, positions=None):
    return list(open_genotypes([url], positions).blocks())


def with_map(url):
    return genotypes(url, url.rpartition(".")[0] + ".map")


def kinship(url):
    return open_kinship(url, SAMPLES).read(len(IDS))


def study(url):
    return read_study(SAMPLES, url)


GTF = '1\tx\tgene\t1{i}00\t1{i}50\t.\t+\t.\tgene_id "{id}"; gene_name "P;{i}";\n'
GFF = "1\tx\tgene\t1{i}00\t1{i}50\t.\t+\t.\tID={id};Name=G{i};Note=a%2Cb;Alias=x,y\n"
HAPMAP = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode a b c\n"
HTP = "Name Ref Alt Effect LCI_Effect Pval AAF Num_Controls Info\n"
FILES = {
    "traits.csv": (study, lines("id,HDL,sex\n", "{id},{i}.5,F\n")),
    "tassel.txt": (study, lines("<Phenotype>\ntaxa\tdata\nTaxa\tHDL\n", "{id}\t{i}.5\n")),
    "turned.txt": (study, SQUARE[:2].set_axis(["HDL", "LDL"]).to_csv(sep="\t")),
    "genes.bed": (read_genes, lines("", "1\t1{i}00\t1{i}50\t{id}\t0\t+\n")),
    "genes.gtf": (read_genes, lines("", GTF)),
    "genes.gff3": (read_genes, lines("##gff-version 3\n", GFF)),
    "magma.gene.loc": (read_genes, lines("", "7{i}\t1\t1{i}00\t1{i}50\t+\t{id}\n")),
    "regions.tsv": (read_regions, lines("trait chrom start end\n", "HDL 1 1{i}00 1{i}50\n")),
    "links.tsv": (read_gene_map, lines("variant\tgene\n", "rs{i}\t{id}\n")),
    "priors.tsv": (read_priors, lines("variant\tprior\n", "rs{i}\t0.0{i}\n")),
    "kinship.csv": (kinship, SQUARE.to_csv()),
    "kinship.txt": (kinship, SQUARE.to_csv(sep=" ", header=False, index=False)),
    "pairs.txt": (kinship, SQUARE[:4].T[:4].stack().to_csv(sep=" ", header=False)),
    "glm.txt": (read_statistics, lines("ID REF A1 BETA SE P\n", "{id} A G 0.{i} 0.1 1e-{i}\n")),
    "htp.txt": (read_statistics, lines(HTP, "{id} A G 1.{i} 1 1e-{i} 0.1 9 LOG10P={i}\n")),
    "square.ld": (lambda url: read_ld(url, IDS), SQUARE.to_csv()),
    "triangle.ld": (read_ld, "1\n0.5 1\n0.2 -0.1 1\n0 0.3 0.4 1\n"),
    "in.hmp.txt": (genotypes, lines(HAPMAP, "m{i} A/G 1 1{i} + NA NA NA NA NA NA AA AG NN\n")),
    "poly.csv": (genotypes, lines("Marker,Chrom,Position,a,b\n", "m{i},1,1{i},AAAB,ABBB\n")),
    "numbers.csv": (genotypes, lines("Marker,Chrom,Position,a,b\n", "m{i},1,1{i},{x},2\n")),
    "in.csv": (with_map, lines("id,m1,m2,m3\n", "{id},{x},2,NA\n")),
    "in.raw": (
        with_map,
        lines("FID IID PAT MAT SEX PHENOTYPE m1_A m2_C m3_G\n", "f {id} 0 0 1 -9 {x} 2 NA\n"),
    ),
    "in.ped": (genotypes, lines("", "f {id} 0 0 1 -9 A G C C 0 0\n")),
}


def mutated(text, rng):
    for _ in range(rng.integers(1, 4)):
        pieces = re.split("(\n)" if rng.random() < 0.25 else r"([\t ,;\n])", text)
        at, other = rng.integers(len(pieces), size=2)
        token = TOKENS[rng.integers(len(TOKENS))]
        pieces[at] = [token, pieces[at] + token, pieces[other], pieces[at] * 2][rng.integers(4)]
        text = "".join(pieces[: at + 1] if rng.random() < 0.08 else pieces)
    return text


@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_gives_a_result_or_a_clear_error(tmp_path, name):
    read, valid = FILES[name]
    path, rng = tmp_path / name, np.random.default_rng(0)
    (tmp_path / "in.map").write_text(MAP)
    path.write_text(valid)
    assert read(str(path)) is not None
    tracemalloc.start()
    try:
        for _ in range(MUTANTS):
            path.write_text(mutated(valid, rng), "utf-8")
            started = time.process_time()
            with suppress(InputError):
                read(str(path))
            assert time.process_time() - started < MOST_SECONDS
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()
