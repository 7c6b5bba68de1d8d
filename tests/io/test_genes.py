from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies as st

from gwfm.errors import InputError
from gwfm.io.annotation import gff
from gwfm.io.annotation.alignment import align_genes
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.annotation.genes import read_genes
from gwfm.io.text import files as text


def feature(kind, start, end, attributes, chrom="1"):
    return f"{chrom}\tsource\t{kind}\t{start}\t{end}\t.\t+\t.\t{attributes}\n"


def gff3(name, start, end):
    exon = feature("exon", start, start, f"Parent={name}.1")
    return exon + feature("gene", start, end, f"ID=g{name};Name={name}") + "###\n"


def gtf(name, start, end):
    attributes = f'gene_id "g{name}"; gene_name "{name}";'
    return feature("gene", start, end, attributes) + feature("exon", start, start, attributes)


def exons_only(name, start, end):
    attributes = f'gene_id "{name}"; transcript_id "{name}.1";'
    return feature("exon", start, start, attributes) + feature("exon", end, end, attributes)


def ucsc(start, end):
    return f"1\t+\t{start - 1}\t{end}\t{start - 1}\t{end}\t1\t{start - 1},\t{end},"


FORMATS = {
    "gff3": ("##gff-version 3\n", gff3),
    "gtf": ("#!genome-build GRCm38.p6\n", gtf),
    "gtf without gene lines": ("", exons_only),
    "bed": ("", lambda name, start, end: f"1\t{start - 1}\t{end}\t{name}\n"),
    "bed with a track": (
        'track name="my genes"\n',
        lambda name, start, end: f"1 {start - 1} {end} {name} 0 +\n",
    ),
    "refFlat": ("", lambda name, start, end: f"{name}\tNM_1\t{ucsc(start, end)}\n"),
    "refGene": ("", lambda name, *span: f"585\tNM_1\t{ucsc(*span)}\t0\t{name}\tcmpl\tcmpl\t0,\n"),
    "biomart": (
        "Gene name,Gene start (bp),Gene end (bp),Chromosome/scaffold name\n",
        lambda name, start, end: f"{name},{start},{end},1\n",
    ),
}


def places(annotation):
    return annotation.genes[["gene", "start", "end"]].to_numpy().tolist()


@pytest.mark.parametrize("form", FORMATS)
@given(st.lists(st.tuples(st.integers(1, 10**9), st.integers(0, 10**6)), min_size=1, max_size=5))
def test_every_format_gives_the_same_coordinates(tmp_path_factory, form, spans):
    genes = [[f"Gene{index}", start, start + size] for index, (start, size) in enumerate(spans)]
    top, line = FORMATS[form]
    path = tmp_path_factory.mktemp("genes") / "genes"
    path.write_text(top + "".join(line(*gene) for gene in genes))
    assert places(read_genes(str(path))) == genes


@pytest.mark.parametrize("line", [gtf, exons_only])
def test_blocks_may_split_a_gene(write, monkeypatch, line):
    monkeypatch.setattr(gff, "text_blocks", partial(text.text_blocks, size=1))
    content = line("A", 10, 90) + line("B", 50, 200)
    assert places(read_genes(write(content, "genes.gz"))) == [["A", 10, 90], ["B", 50, 200]]


def test_gff3_escapes_comments_and_sequences(write):
    content = gff3("A%2CB", 1, 9) + "#" + feature("gene", 5, 7, "ID=old") + "##FASTA\n>1\nACGT\n"
    assert places(read_genes(write(content.replace("\n", "\r\n")))) == [["A,B", 1, 9]]


def test_transcripts_merge_and_copies_stay_apart(write):
    annotation = read_genes(write("1 0 50 A\n1 20 90 A\n1 500 600 A\n2 0 10 B\n"))
    assert places(annotation) == [["A", 1, 90], ["A", 501, 600], ["B", 1, 10]]
    assert annotation.genes["gene_id"].tolist() == ["A@1:1", "A@1:501", "B"]


def test_features_give_the_type_where_attributes_do_not(write):
    kinds = {"gene": "ID=A", "transposable_element_gene": "ID=B", "pseudogene": "ID=C"}
    content = "".join(feature(kind, 1, 9, name) for kind, name in kinds.items())
    path = write(content + feature("pseudogene", 1, 9, "ID=C.1;Parent=gene:C"))
    assert read_genes(path).genes["gene"].tolist() == ["A"]
    assert read_genes(path, ["pseudogene"]).genes["gene"].tolist() == ["C"]


def test_gene_types(write):
    path = write("1 0 9 A . + protein_coding id1\n1 20 29 B . - lincRNA id2\n")
    assert read_genes(path).genes["gene_id"].tolist() == ["id1"]
    assert read_genes(path, ["LINCRNA"]).genes["gene"].tolist() == ["B"]
    assert len(read_genes(path, ["all"]).genes) == 2
    with pytest.raises(InputError, match=r"no genes of type miRNA\. It has .*lincRNA"):
        read_genes(path, ["miRNA"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gtf("A", 1, 9) + "1\tsource\tgene\t4", "cut short"),
        (gtf("A", 1, 9) + feature("gene", "x", 9, "ID=B"), "not GFF3 or GTF"),
        (gtf("A", 9, 1), "gA ends before it starts"),
        ("##gff-version 3\n", "has no genes"),
        ("1\t9\t5\tA\n", "line 1: '5' .* before the start"),
        ("1\t5\t9\n", "no gene names"),
        ("1\t5.000\t9.000\tA\n", "ambiguous"),
        ("1\trs1\t0\t500\tA\tG\n", "lists variants"),
        ("##fileformat=VCFv4.2\n", "is a VCF"),
        ("IID\tHDL\tLDL\nm1\t1.5\t2\n", "no columns named chrom"),
    ],
)
def test_broken_and_swapped_files(write, content, message):
    with pytest.raises(InputError, match=message):
        read_genes(write(content))


@pytest.mark.parametrize(
    ("name", "total", "gene"),
    [
        ("annotation_formats/gencode.v29.GRCh38.chr1.gtf.gz", 119, ["DDX11L1", 11869, 14409]),
        ("annotation_formats/refseq.GRCh38.chr21.gff3.gz", 38, ["JAM2", 25639282, 25717562]),
        ("annotation_formats/ensembl.GRCh38.chr21.gff3.gz", 188, ["CH507-9B2.2", 5011799, 5017145]),
        ("annotation_formats/ucsc.hg19.refFlat.txt", 73, ["FBXL22", 63889552, 63894620]),
        ("mouse_hs/genes.GRCm38.bed.gz", 52550, ["Apoa2", 171225054, 171226379]),
    ],
)
def test_real_annotations(data, name, total, gene):
    annotation = read_genes(str(data / name), ["all"])
    assert gene in places(annotation)
    assert annotation.genes["gene_id"].nunique() == len(annotation.genes) == total


def numbers(last, *others):
    return [*map(str, range(1, last + 1)), *others]


@pytest.mark.parametrize(
    ("label", "theirs", "ours", "expected"),
    [
        ("chr1", [], ["1", "10"], "1"),
        ("01", [], ["Chr1"], "Chr1"),
        ("10.0", [], ["1", "10"], "10"),
        ("NC_000067.6", [], numbers(19), "1"),
        ("chrM", [], ["MT"], "MT"),
        ("X", numbers(22), numbers(26), "23"),
        ("X", [], numbers(23), "23"),
        ("X", numbers(19), numbers(20), "20"),
        ("X", numbers(19), numbers(19, "23"), "23"),
        ("X", numbers(19), numbers(19, "23", "24", "25", "26"), "23"),
        ("X", numbers(20), numbers(21), "21"),
        ("X", ["I", "II", "III", "IV", "V"], numbers(6), "6"),
        ("X", ["1"], numbers(26), None),
        ("X", numbers(29), numbers(30), "30"),
        ("X", numbers(29), numbers(29), None),
        ("X", ["1"], numbers(29), None),
        ("23", [], numbers(22, "X"), "X"),
        ("23", numbers(29), numbers(29, "X"), "23"),
        ("chrIV", ["chrI", "chrII", "chrX"], numbers(5, "X"), "4"),
        ("chrX", ["chrII", "chrIX"], numbers(16), "10"),
        ("chr6_cox_hap2", ["chr6"], numbers(22), None),
    ],
)
def test_chromosome_labels(label, theirs, ours, expected):
    assert match_chromosomes([label, *theirs], ours, "genes").get(label) == expected


def test_unmatched_or_ambiguous_labels_show_both_sides():
    with pytest.raises(InputError, match="It has LG1; the genotypes have 1, 2"):
        match_chromosomes(["LG1"], ["1", "2"], "genes")
    with pytest.raises(InputError, match="could be 1 or chr1"):
        match_chromosomes(["01"], ["1", "chr1"], "genes")


def store(last=900, build=None, length=None):
    return SimpleNamespace(
        chromosomes={"chr1": range(5)},
        last_positions={"chr1": last},
        chromosome_lengths={"chr1": length} if length else {},
        build=build,
        unit="bp",
    )


@pytest.fixture
def annotation(write):
    region = feature("region", 1, 1000, "chromosome=1;genome=chromosome", "NC_037328.1")
    genes = [("B", 700, "NC_037328.1"), ("A", 10, "NC_037328.1"), ("C", 10, "NW_1.1")]
    lines = [feature("gene", at, at + 99, f"ID={name}", chrom) for name, at, chrom in genes]
    return read_genes(write("#!genome-build GRCm38.p6\n" + region + "".join(lines)))


@pytest.mark.parametrize("genotypes", [store(), store(build="mm10.fa"), store(length=901)])
def test_genes_take_the_genotypes_labels(annotation, genotypes):
    genes = align_genes(annotation, genotypes)
    assert genes[["gene", "chrom"]].to_numpy().tolist() == [["A", "chr1"], ["B", "chr1"]]


@pytest.mark.parametrize(
    ("genotypes", "message"),
    [
        (store(build="GRCm39"), "is on GRCm38, but the genotypes on GRCm39"),
        (store(length=197_195_432), "is on GRCm38, but the genotypes on NCBIM37"),
        (store(last=1500), "length of 1,000, but there is a variant at 1,500"),
        (store(length=2000), "length of 1,000, but the genotypes give it 2,000"),
    ],
)
def test_another_build_is_caught(annotation, genotypes, message):
    with pytest.raises(InputError, match=message):
        align_genes(annotation, genotypes)


def test_a_semicolon_inside_a_quoted_name(write):
    content = "".join(gtf(f"PIP1;{n}", 100 * n, 100 * n + 50) for n in (1, 2))
    assert read_genes(write(content)).genes["gene"].tolist() == ["PIP1;1", "PIP1;2"]


def test_wormbases_map_positions_are_no_genes(write):
    placed = feature("gene", 5, 500_000, "ID=gmap:let-1").replace(
        "source", "interpolated_pmap_position"
    )
    content = placed + feature("gene", 10, 90, "ID=g1;Name=unc-1;biotype=protein_coding")
    assert read_genes(write(content)).genes["gene"].tolist() == ["unc-1"]


def test_tairs_types_in_notes(write):
    content = feature("gene", 1, 9, "ID=AT1;Note=protein_coding_gene;Name=AT1")
    content += feature("gene", 20, 29, "ID=AT2;Note=tRNA;Name=AT2")
    assert read_genes(write(content)).genes["gene"].tolist() == ["AT1"]


def test_magmas_gene_locations(write):
    content = "79501\t1\t69091\t70008\t+\tOR4F5\n148398\t1\t859993\t879961\t+\tSAMD11\n"
    gene = read_genes(write(content)).genes.iloc[0]
    assert gene[["gene", "chrom", "start", "end"]].tolist() == ["OR4F5", "1", 69091, 70008]
