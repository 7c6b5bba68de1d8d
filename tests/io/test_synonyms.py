import pytest

from gwfm.io.annotation.genes import read_genes

PLACE = "1\tx\tgene\t100\t200\t.\t+\t.\t"


@pytest.mark.parametrize(
    ("text", "synonyms"),
    [
        (
            PLACE + "ID=AT5G10140;Name=AT5G10140;symbol=FLC;Alias=FLF,FLC;full_name=FLOWERING C",
            "FLC,FLF,FLOWERING C",
        ),
        (
            PLACE + 'gene_id "A"; gene_synonym "PIP1;3"; gene_synonym "B"; locus_tag "A";',
            "PIP1;3,B",
        ),
        (PLACE + "ID=g;Name=A;Note=no Alias of B;gene_symbol=A", ""),
        ("chrom\tstart\tend\tgene\tsynonyms\n1\t100\t200\tA\tB|C", "B,C"),
    ],
)
def test_every_other_name_of_a_gene_is_kept_once(tmp_path, text, synonyms):
    (tmp_path / "genes.txt").write_text(text + "\n")
    assert read_genes(str(tmp_path / "genes.txt")).genes["synonyms"].tolist() == [synonyms]
