import html
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import gwfm
from gwfm.reporting import findings, page, run_page
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results
from tests.reporting.names import HOSTILE_GENE, HOSTILE_TRAIT


def source(folder):
    return Path(folder, "report.html").read_text("utf-8")


def words(folder):
    """What a reader without JavaScript sees."""
    body = re.sub(r"<script.*?</script>", "", source(folder).split("<body>")[1], flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def n_figures(folder):
    return source(folder).count("data:image/svg+xml")


def test_the_answer_names_each_locus_its_first_gene_and_its_set(finished):
    result, text = gwfm.RunResult(str(finished)), words(finished)
    for locus in result.loci.itertuples():
        first = result.genes[result.genes["locus"] == locus.locus].iloc[0]
        assert locus.locus in text
        assert re.search(rf"{re.escape(first['gene'])} (first:|\()", text)
        assert f"of the {locus.n_genes} genes here" in text
    assert HOSTILE_GENE in text.split("1 pair of loci that overlap")[1]


def test_the_policy_allows_only_the_pages_own_script_style_and_images(finished):
    policy = html.unescape(re.search('Security-Policy" content="(.*?)"', source(finished))[1])
    sources = {word for rule in policy.split(";") for word in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert {word for word in sources if not word.startswith("'sha256-")} == {"'none'", "data:"}


def test_rebuilding_gives_the_page_that_the_run_wrote(finished, tmp_path):
    assert gwfm.report(finished, tmp_path) == [str(tmp_path / "report.html")]
    assert source(tmp_path) == source(finished)


def test_a_trait_with_no_locus_says_so_and_shows_its_scan(run_with):
    out = run_with(trait="noise")
    assert "No significant locus for noise" in words(out)
    assert "Its best peak, on chromosome" in words(out)
    assert "was fine-mapped" not in words(out)
    assert n_figures(out) == 1


def test_a_trait_with_no_tested_variant_says_so(run_with):
    out = run_with(trait="noise", min_carriers=390)
    assert "No variant passed the filters, so nothing was tested" in words(out)
    with pytest.raises(gwfm.InputError, match="nothing to draw"):
        gwfm.report(out, format="png")


def test_given_regions_without_a_signal_or_a_variant_recommend_nothing(run_with, panel, tmp_path):
    rarest = panel.variants.iloc[panel.dosages[300:].std(axis=1).argmin() + 300]
    filtered = f"{rarest.chrom}\t{rarest.position - 9}\t{rarest.position + 9}"
    regions = ["1\t1000000\t2000000", "1\t249000\t251000", filtered]
    (tmp_path / "loci.bed").write_text("\n".join(regions))
    text = words(run_with(trait="noise", loci=tmp_path / "loci.bed"))
    assert "No significant signal for noise in the regions given" in text
    assert "There is probably no signal here" in text
    assert "No variant in this region passed the filters" in text
    assert "Genes to test first" not in text
    assert "regions to fine-map were chosen" in text


def test_a_gene_map_can_name_genes_that_lie_elsewhere_or_none(run_with, panel, tmp_path):
    near = range(panel.shared - 5, panel.shared + 6)
    links = [f"v{row}\t{gene}\n" for row in near for gene in ("Unplaced", "G800")]
    (tmp_path / "map.tsv").write_text("variant\tgene\n" + "".join(links))
    out = run_with(trait="height", gene_map=tmp_path / "map.tsv")
    assert "No gene can be named" in words(out)
    assert "by a supplied map" in words(out)
    drawn = gwfm.report(out, tmp_path, format="svg")
    assert sum(Path(path).read_bytes().count(b", elsewhere") for path in drawn) == 2


def test_the_methods_follow_the_settings(run_with, tmp_path):
    (tmp_path / "list.txt").write_text("G140\nG141\n")
    settings = {"loco": True, "assignment": "nearest", "rho": 0.995, "transform": "rank-normal"}
    text = words(run_with(trait=HOSTILE_TRAIT, candidate_genes=tmp_path / "list.txt", **settings))
    for phrase in ("other chromosomes", "its nearest gene", "probability 99.5%", "their ranks"):
        assert phrase in text
    assert "If the cause is on your list of candidates" in text
    assert "outside the candidate genes" in text


def test_a_merge_has_a_report(finished, tmp_path):
    gwfm.merge(finished, tmp_path / "merged")
    assert "3 loci for 2 of 3 traits" in words(tmp_path / "merged")
    assert "were merged" in words(tmp_path / "merged")


def test_a_graph_with_empty_tables_says_so_and_one_that_lacks_a_table_is_refused(graphed, tmp_path):
    out = shutil.copytree(graphed, tmp_path / "graph")
    for table in out.glob("*.tsv"):
        table.write_text(table.read_text().splitlines(keepends=True)[0])
    with pytest.raises(gwfm.InputError, match="damaged, edited or missing"):
        gwfm.report(out)
    (out / "work" / "checksums.json").unlink()
    gwfm.report(out)
    assert "No variant is directly linked to any of the 2 outcomes" in words(out)
    (out / "links.tsv").unlink()
    with pytest.raises(gwfm.InputError, match=r"lacks links\.tsv"):
        gwfm.report(out)


def test_an_incomplete_run_says_so_first(copy):
    lost = Results(RunFolder(str(copy))).index().loci[0]
    (copy / "work" / "loci" / f"{lost.key}.json").unlink()
    (copy / "work" / "checksums.json").unlink()
    with pytest.raises(gwfm.GwfmError, match="no result"):
        gwfm.merge(copy, copy)
    assert words(copy).startswith("This run is incomplete 1 of its 3 loci has no result")
    assert lost.id in words(copy).split("Answer")[0]
    assert "<title>Incomplete: " in source(copy)


def test_a_run_that_was_stopped_before_any_locus_does_not_claim_that_there_is_none(copy):
    shutil.rmtree(copy / "work" / "loci")
    record = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps({**record, "state": "cancelled"}))
    gwfm.report(copy, max_figures=0)
    assert words(copy).startswith("This run is incomplete 3 of its 3 loci have no result")
    assert "stopped before its end" in words(copy)
    assert "No significant" not in words(copy)


def test_the_command_shown_for_a_missing_figure_draws_it(copy, cli):
    gwfm.report(copy, max_figures=1)
    assert "Left out of this page 6 of 7 figures" in words(copy)
    commands = re.findall("To draw this locus: <code>(.*?)</code>", source(copy))
    (command,) = (html.unescape(each) for each in commands if "onerror" in each)
    cli(*shlex.split(command)[1:], "--max-figures", 1, cwd=copy)
    left = re.findall("To draw this locus: <code>(.*?)</code>", source(copy))
    assert n_figures(copy) == 1
    assert left == [each for each in commands if "onerror" not in each]


def test_a_fault_in_the_report_does_not_fail_the_run(copy, monkeypatch):
    monkeypatch.setattr(run_page, "best_peaks", lambda *_: 1 / 0)
    gwfm.merge(copy, copy)
    assert json.loads((copy / "run.json").read_text())["state"] == "complete"
    assert "the report could not be made: ZeroDivisionError" in (copy / "run.log").read_text()
    assert not (copy / "report.html").exists()


def test_figures_give_way_before_answers(copy, monkeypatch):
    monkeypatch.setattr(run_page, "_FIGURES_KEPT", 0)
    monkeypatch.setattr(run_page, "MOST_PAGE_BYTES", (copy / "report.html").stat().st_size - 100)
    gwfm.report(copy)
    assert n_figures(copy) == 6
    assert source(copy).count('class="verdict"') == 3


def test_what_does_not_fit_is_left_out_and_named(copy, monkeypatch):
    monkeypatch.setattr(page, "_MOST_FIGURE_BYTES", 1000)
    monkeypatch.setattr(findings, "MOST_GENE_ROWS", 15)
    gwfm.report(copy)
    assert n_figures(copy) == 0
    assert "low-ranking genes of the loci shown" in words(copy)
    limit = (copy / "report.html").stat().st_size - 100
    monkeypatch.setattr(run_page, "MOST_PAGE_BYTES", limit)
    gwfm.report(copy)
    assert (copy / "report.html").stat().st_size <= limit
    assert "The weakest 1 locus" in words(copy)
    assert "3 loci for 2 of 3 traits" in words(copy)
