import pytest

from gwfm.errors import InputError
from gwfm.io.annotation.regions import Region, parse_region, read_regions
from gwfm.io.annotation.variant_lists import read_gene_map, read_names, read_priors


@pytest.mark.parametrize(
    "text",
    ["1:1500000-2000000", " 1:1,500,000 - 2,000,000", "1:1.5-2Mb", "1:1500kb..2e6", "1:1500000-2M"],
)
def test_ways_to_write_a_region(text):
    assert parse_region(text) == Region("1", 1_500_000, 2_000_000)


@pytest.mark.parametrize("text", ["", "1", "1:5", "1:9-5", "1:1.5-2.5", "1:a-b"])
def test_a_bad_region_is_quoted(text):
    with pytest.raises(InputError, match=f"The region '{text}'"):
        parse_region(text)


@pytest.mark.parametrize(
    "content",
    [
        "chr1\t99\t2000\nX\t0\t5\n",
        "#chrom start end name\nchr1 99 2,000 a\nX 0 5 b\n",
        "chromosome,start,end\nchr1,100,2000\nX,1,5\n",
        "chr1:100-2000\nX:1-5\n",
    ],
)
def test_loci_files(write, content):
    assert read_regions(write(content)) == [Region("chr1", 100, 2000), Region("X", 1, 5)]


@pytest.mark.parametrize(
    "content",
    ["rs1 0.1\nrs2 0\nrs3 NA\n", "Prior;SNP\n0,1;rs1\n0;rs2\n", "x,y\nrs1,0.1\nrs2,0\nrs1,0.1\n"],
)
def test_priors(write, content):
    assert read_priors(write(content)) == {"rs1": 0.1, "rs2": 0}


@pytest.mark.parametrize(
    "content",
    ["rs1 A\nrs1 B\nrs2 .\n", "gene,note,variant\nA,x,rs1\nB,y,rs1\n", "snp\tgene\nrs1\tA,B\n"],
)
def test_gene_maps(write, content):
    assert read_gene_map(write(content)).to_numpy().tolist() == [["rs1", "A", 1], ["rs1", "B", 1]]


def test_gene_map_weights(write):
    assert read_gene_map(write("rs1 A 0.25\nrs1 B 0.75\n"))["weight"].tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    "content",
    ["Apoa2\n\nAlpl\nApoa2\n", "Apoa2, Alpl", "Gene\nApoa2\nAlpl\n", "n,symbol\n1,Apoa2\n2,Alpl\n"],
)
def test_names(write, content):
    assert read_names(write(content)) == ["Apoa2", "Alpl"]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_priors, "rs1 0.1\nrs2 3\n", "line 2: '3' .* not a prior probability"),
        (read_priors, "rs1 0.1\nrs1 0.2\n", "line 2: 'rs1' .* another value"),
        (read_priors, "rs1\nrs2\n", "needs two columns"),
        (read_priors, "1 rs1 0.1\n", "has 3 columns"),
        (read_gene_map, "rs1 0.5\n", "is no gene"),
        (read_gene_map, "rs1 A -1\n", "not a weight"),
        (read_gene_map, "rs1 A 1\nrs1 A 2\n", "another value"),
        (read_names, "Apoa2\n2-Sep\n", "line 2: '2-Sep' .* is a date"),
        (read_regions, "1 5\n", "does not have a chromosome, a start and an end"),
    ],
)
def test_faulty_lists(write, read, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))
