"""HapMap, GWASpoly, PLINK's text and BGEN, as their own programs write them."""

import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.errors import InputError
from gwfm.pipeline.core.importing import import_genotypes
from tests.genotypes.panels import as_bed, as_hapmap, as_vcf, assert_holds, contents, make_panel


@pytest.fixture
def panel():
    panel = make_panel({"1": 23, "2": 9}, n_samples=30)
    panel.variants["effect_allele"] = "A"
    return panel


def counting(store, alleles):
    """The store's dosages, turned to count these alleles."""
    variants, dosages = contents(store)
    return np.where(
        (variants["effect_allele"] == alleles).to_numpy()[:, None], dosages, 2 - dosages
    )


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("plink2 --export A", "out.raw"),
        ("plink1.9 --recode A", "out.raw"),
        ("plink1.9 --recode AD", "out.raw"),
        ("plink1.9 --recode", "out.ped"),
        ("plink1.9 --recode tab", "out.ped"),
        ("plink1.9 --recode compound-genotypes", "out.ped"),
        ("plink2 --export bgen-1.2", "out.bgen"),
        ("plink2 --export bgen-1.3 bits=8", "out.bgen"),
        ("plink2 --export bgen-1.1", "out.bgen"),
        ("plink2 --make-bed vzs", "out.bed"),
    ],
)
def test_what_plink_exports(panel, shell, load, tmp_path, command, name):
    as_bed(panel, tmp_path / "in")
    shell(tmp_path, f"{command} --bfile in --out out")
    store = load(tmp_path / name, positions=tmp_path / "in.bim" if "raw" in name else None)
    assert store.samples.ids == panel.samples
    places = ["variant", "chrom", "position"]
    assert contents(store)[0][places].to_dict("list") == panel.variants[places].to_dict("list")
    np.testing.assert_allclose(counting(store, "A"), panel.dosages, atol=1e-3)


@pytest.mark.parametrize("iupac", [False, True])
def test_hapmap(panel, load, tmp_path, iupac):
    store = load(as_hapmap(panel, tmp_path / "in.hmp.txt", iupac))
    assert store.samples.ids == panel.samples
    assert_holds(store, panel)


def test_calls_are_believed_over_a_stale_list_of_alleles(panel, load, tmp_path):
    path = as_hapmap(panel, tmp_path / "in.hmp.txt")
    path.write_text(path.read_text().replace("G/A", "C/A"))
    np.testing.assert_array_equal(counting(load(path), "A"), panel.dosages)


@pytest.mark.parametrize("calls", ["AAAA,AAAB,ABBB,NA,BBBB,AABB", "0,1,3,NA,4,2"])
def test_tetraploids(load, tmp_path, calls):
    (tmp_path / "in.csv").write_text(f"Marker,Chrom,Position,a,b,c,d,e,f\nm1,1,5,{calls}\n")
    dosages = contents(load(tmp_path / "in.csv"))[1][0]
    np.testing.assert_array_equal(np.abs(dosages - dosages[0]), [0, 0.5, 1.5, np.nan, 2, 1])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("VCFv4.2", "VCFv4.4").replace("1|0", "|1|0"),
        lambda text: "".join(
            line + ("\n" if line.startswith("##") else "\t\n") for line in text.splitlines()
        ),
    ],
    ids=["leading phase mark", "trailing tab"],
)
def test_vcf_as_other_programs_write_it(panel, load, tmp_path, change):
    path = as_vcf(panel, tmp_path / "in.vcf")
    path.write_text(change(path.read_text()))
    assert_holds(load(path), panel)


def test_vcf_positions_beyond_31_bits(panel, load, tmp_path):
    panel.variants["position"] += 2**31
    assert_holds(load(as_vcf(panel, tmp_path / "in.vcf")), panel)


def test_maize_as_hapmap_and_as_numbers(data, tmp_path):
    folder = data / "breeders"
    letters = import_genotypes(folder / "mdp_genotype_test.hmp.txt.gz", tmp_path / "letters")
    numbers = import_genotypes(
        folder / "mdp_numeric.txt.gz",
        tmp_path / "numbers",
        positions=folder / "mdp_SNP_information.txt.gz",
    )
    order = pd.Index(letters.samples.ids).get_indexer(numbers.samples.ids)
    assert order.min() == 0
    (variants, ours), (same, theirs) = contents(letters), contents(numbers)
    is_first = ~variants["variant"].str.contains(":dup")
    assert variants["variant"][is_first].tolist() == same["variant"].tolist()
    has_two_alleles = is_first & is_first.shift(-1, fill_value=True)
    ours, theirs = ours[has_two_alleles], theirs[has_two_alleles[is_first]]
    assert len(ours) > 3000
    # GAPIT counts either allele, fills in missing calls, and recodes some heterozygotes.
    ours = np.where(ours == 1, np.nan, ours)[:, order]
    gaps = (np.nansum(np.abs(ours - counted), axis=1) for counted in (theirs, 2 - theirs))
    assert not np.minimum(*gaps).any()


def leads(out, **settings):
    gwfm.run(out=out, workers=1, report=False, **settings)
    return pd.read_table(out / "loci.tsv").sort_values("lead_p")


def test_potato_tuber_shape(data, tmp_path):
    folder = data / "breeders"
    inputs = {"genotypes": folder / "TableS1.csv.gz", "phenotypes": folder / "TableS2.csv.gz"}
    top = leads(tmp_path / "out", trait="tuber_shape", **inputs).iloc[0]
    assert top["chrom"] == 10
    assert top["start"] < 48.9e6 < top["end"]


def test_sheep_horn_number(data, tmp_path):
    inputs = {
        "genotypes": data / "breeders" / "sheep_reduced.raw.gz",
        "phenotypes": data / "breeders" / "sheep_phenotypes.txt",
        "trait": "pheno_2",
    }
    with pytest.raises(InputError, match="If 0 means unknown"):
        leads(tmp_path / "out", **inputs)
    top = leads(tmp_path / "out", missing="0", **inputs).iloc[0]
    assert top["chrom"] == 2
    assert top["start"] < 132e6 < top["end"]
