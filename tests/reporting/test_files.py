import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest

import gwfm
from gwfm.reporting.gallery import Drawing, file_stems
from tests.reporting.names import HOSTILE_GENE, HOSTILE_TRAIT


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xm")]
)
def test_figures_are_written_in_each_format_and_repeat_exactly(finished, tmp_path, kind, start):
    def draw(name):
        paths = gwfm.report(finished, tmp_path / name, format=kind, trait=HOSTILE_TRAIT, dpi=50)
        return [Path(path).read_bytes() for path in paths]

    first = draw("first")
    assert [content[:4] for content in first] == [start] * 2
    assert draw("second") == first


def test_the_command_writes_every_figure_under_a_safe_name(finished, tmp_path, cli):
    printed = cli("report", finished, "--format", "SVG", "--out", tmp_path / "out").stdout.split()
    paths = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert sorted(printed) == sorted(map(str, paths))
    assert len(paths) == 7
    assert all(path.parent == tmp_path / "out" for path in paths)
    assert all(re.fullmatch(r"[a-z][\w-]*\.svg", path.name, re.ASCII) for path in paths)
    texts = [text for path in paths for text in ElementTree.parse(path).getroot().itertext()]
    assert HOSTILE_GENE in texts
    assert f"{HOSTILE_TRAIT}: the genome-wide scan" in texts


def test_titles_that_would_share_a_file_get_their_own():
    titles = ["scan-a/b", "scan-a?b", "scan-HDL", "scan-hdl", "scan-体重", "scan-身長"]
    titles += ["scan-" + "x" * 300 + end for end in "12"]
    drawings = [Drawing(f"trait-{index:012}", title, None) for index, title in enumerate(titles)]
    stems = file_stems(drawings).values()
    assert len({stem.lower() for stem in stems}) == len(titles)
    assert max(map(len, stems)) < 200


def test_a_trait_in_any_case_or_a_place_alone_chooses_figures(finished, tmp_path):
    def kinds(name, **choice):
        paths = gwfm.report(finished, tmp_path / name, format="svg", **choice)
        return sorted(Path(path).name.split("-")[0] for path in paths)

    place = gwfm.RunResult(str(finished)).loci.query("chrom == '3'")["locus"].item()
    assert kinds("trait", trait="HEIGHT") == ["locus", "locus", "scan"]
    assert kinds("place", locus=place.removeprefix("height:")) == ["locus"]


@pytest.mark.parametrize("kind", ["html", "svg"])
def test_a_file_is_replaced_only_on_request(finished, tmp_path, kind):
    (path,) = map(Path, gwfm.report(finished, tmp_path, format=kind, max_figures=1))
    path.write_text("my edits")
    with pytest.raises(gwfm.InputError, match="--overwrite"):
        gwfm.report(finished, tmp_path, format=kind, max_figures=1)
    assert path.read_text() == "my edits"
    gwfm.report(finished, tmp_path, format=kind, max_figures=1, overwrite=True)
    assert path.stat().st_size > 1000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "jpeg"}, "--format jpeg is unknown"),
        ({"trait": "weight"}, "has no trait weight.*height"),
        ({"locus": "1:1-2"}, "has no locus 1:1-2.*height:1"),
        ({"max_figures": -1}, "--max-figures"),
        ({"format": "png", "dpi": 100_000}, "--dpi"),
        ({"out": "figure.png"}, "names a file"),
    ],
)
def test_bad_options_are_refused(finished, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gwfm.InputError, match=message):
        gwfm.report(finished, **settings)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_is_no_run_is_refused(tmp_path, cli):
    assert "run.json" in cli("report", tmp_path, fails=True).stderr


def test_a_graph_has_figures_but_no_traits_to_choose(graphed, tmp_path):
    paths = gwfm.report(graphed, tmp_path, format="pdf")
    assert [Path(path).name for path in paths] == ["graph.pdf", "cases.pdf"]
    with pytest.raises(gwfm.InputError, match="gwfm graph"):
        gwfm.report(graphed, trait="ill")


def test_the_users_matplotlib_settings_neither_apply_nor_change(finished, tmp_path):
    def draw(name):
        (path,) = gwfm.report(finished, tmp_path / name, format="pdf", max_figures=1)
        return Path(path).read_bytes()

    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        styled = draw("styled")
        assert matplotlib.rcParams["text.usetex"]
        assert matplotlib.rcParams["pdf.fonttype"] == 3
    assert styled == draw("plain")
