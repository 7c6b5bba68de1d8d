"""The real mouse panel, converted by the field's own tools, gives one answer."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed

from gwfm.pipeline.core.importing import import_genotypes
from gwfm.pipeline.run.api import run
from tests.genotypes.panels import Panel, assert_holds

CONVERTED = ["hs.pgen", "hs.vcf.gz", "hs.bcf", "hs.vcz", "hs.txt"]


@pytest.fixture(scope="module")
def mice(data):
    bed = open_bed(data / "mouse_hs" / "hs.bed")
    variants = {
        "variant": bed.sid,
        "chrom": bed.chromosome,
        "position": bed.bp_position,
        "effect_allele": bed.allele_1,
        "other_allele": bed.allele_2,
    }
    return Panel(pd.DataFrame(variants), bed.read().T, bed.iid.tolist())


@pytest.fixture(scope="module")
def folder(data, mice, shell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mice")
    for path in (data / "mouse_hs").iterdir():
        (folder / path.name).symlink_to(path)
    shell(folder, "plink2 --bfile hs --make-pgen --export vcf bgz --out hs")
    shell(folder, "bcftools view -Ob1 -o hs.bcf hs.vcf.gz")
    shell(folder, "bio2zarr plink2zarr convert hs hs.vcz")
    with (folder / "hs.txt").open("w") as handle:
        for variant, values in mice.rows():
            digits = (values + ord("0")).astype(np.uint8).tobytes().decode()
            labels = [variant.variant, variant.effect_allele, variant.other_allele]
            print(",".join([*labels, *digits]), file=handle)
    return folder


def store_of(folder, name):
    positions = folder / "hs.bim" if name == "hs.txt" else None
    return import_genotypes(folder / name, folder / f"{name}.store", positions=positions)


def run_hdl(folder, name, **settings):
    out = folder / f"{name}.run"
    run(
        genotypes=store_of(folder, name).url,
        phenotypes=folder / "hs.pheno.tsv",
        trait="HDL",
        # Only PLINK's files hold the sex, which the others would have to infer from the calls.
        covariates=folder / "hs.covar.tsv",
        covariate="sex",
        genes=folder / "genes.GRCm38.bed.gz",
        out=out,
        workers=1,
        **settings,
    )
    return out


@pytest.fixture(scope="module")
def bed_run(folder):
    return run_hdl(folder, "hs.bed", associations=True)


@pytest.mark.parametrize("name", ["hs.bed", *CONVERTED])
def test_the_store_holds_what_bed_reader_reads(folder, mice, name):
    assert_holds(store_of(folder, name), mice)


@pytest.mark.parametrize("name", CONVERTED)
def test_the_same_genes(folder, bed_run, name):
    expected = (bed_run / "genes.tsv").read_text()
    assert "Apoa2" in expected
    assert (run_hdl(folder, name) / "genes.tsv").read_text() == expected


def test_effect_signs_agree_with_plink2(folder, bed_run, shell):
    traits = pd.read_csv(folder / "hs.pheno.tsv", sep="\t")
    traits[["IID", "IID", "HDL"]].to_csv(
        folder / "hdl.txt", sep="\t", header=False, index=False, na_rep="NA"
    )
    shell(folder, "plink2 --bfile hs --autosome --pheno hdl.txt --glm allow-no-covars --out plain")
    theirs = pd.read_csv(folder / "plain.PHENO1.glm.linear", sep="\t")
    both = pd.read_parquet(bed_run / "associations").merge(theirs, left_on="variant", right_on="ID")
    # plink2 counts the minor allele and has no kinship, so only clear effects are comparable.
    clear = both[(both["z"].abs() > 4) & (both["T_STAT"].abs() > 4)]
    same_allele = clear["A1"] == clear["effect_allele"]
    assert min(same_allele.sum(), (~same_allele).sum()) > 3
    assert ((clear["beta"] * clear["BETA"] > 0) == same_allele).all()
