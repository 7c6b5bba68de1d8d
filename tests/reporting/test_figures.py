import io
from itertools import combinations
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given, strategies as st
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.optimize import isotonic_regression

import gwfm
from gwfm.lmm.overview import neg_log10_p, quantiles, visible_variants
from gwfm.pipeline.report.api import open_source
from gwfm.reporting.figures import layout
from gwfm.reporting.figures.graph import draw_graph
from gwfm.reporting.figures.labels import lanes, spread
from gwfm.reporting.figures.layout import new_figure
from gwfm.reporting.figures.locus import draw_locus
from gwfm.reporting.figures.scan import draw_scan
from gwfm.reporting.figures.style import house_style
from gwfm.reporting.figures.svg import compact
from gwfm.reporting.findings import read_findings
from gwfm.reporting.graph_findings import GraphFindings
from gwfm.store.runs.folder import RunFolder
from gwfm.store.runs.results import Results


def assert_legible(figure):
    """No text that is drawn covers another or leaves the figure."""
    boxes, draw = [], Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            boxes.append((text.get_text(), text.get_window_extent(renderer).padded(-1.5)))
        draw(text, renderer)

    with house_style(), mock.patch.object(Text, "draw", record):
        FigureCanvasAgg(figure).draw()
    frame = figure.bbox
    assert len(boxes) > 2
    assert [t for t, box in boxes if not all(frame.contains(*xy) for xy in box.corners())] == []
    assert [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)] == []


@pytest.fixture
def style():
    with house_style():
        yield


@pytest.fixture
def stored(finished):
    folder = RunFolder(str(finished))
    findings = read_findings(Results(folder), folder.record())
    return findings, Results(folder).loci.read_json(f"{findings.loci[0].key}.json")


@pytest.mark.parametrize("name", ["finished", "graphed"])
def test_no_label_covers_another(name, request):
    folder = RunFolder(str(request.getfixturevalue(name)))
    for drawing in open_source(folder).drawings:
        assert_legible(drawing.figure())


@pytest.mark.parametrize("n_variants", [0, 400])
def test_an_empty_or_crowded_graph_with_long_names_stays_legible(n_variants, style):
    roles = {f"{'W' * 40}{index}": "outcome" if index < 9 else "covariate" for index in range(20)}
    names = list(roles)
    edge = {"selected": True, "group_probability": 1, "p": 0.1, "beta": 1, "alternatives": 25}
    associations = [
        {**edge, "outcome": names[index % 3], "variant": f"{'W' * 40}{index}", "gene": "W" * 40}
        for index in range(n_variants)
    ]
    link = {"selected": True, "probability": 1, "effect": None}
    links = [{**link, "first": a, "second": b} for a, b in combinations(names[::3], 2)]
    tables = {"associations": associations, "links": links}
    graph = GraphFindings({"settings": {"scoring": "averaged"}}, tables, roles, [])
    assert_legible(draw_graph(graph))


def test_a_crowded_locus_with_long_names_stays_legible_and_small(stored, style):
    findings, result = stored
    rng, size, extent = np.random.default_rng(1), 100_000, findings.loci[0].facts.extent
    result["locus"] |= {"trait": "W" * 300, "lead_variant": "W" * 300, "chrom": "W" * 99}
    result["locus"]["set_size"] = len(result["genes"]["gene"])
    for column, value in {"gene": "W" * 99, "chrom": "W" * 99, "in_set": True}.items():
        result["genes"][column] = [value] * result["locus"]["set_size"]
    result["details"]["signal_count_probability"] = [1 / 31] * 31
    result["variants"] = {
        "variant": ["W" * 300, *["v"] * (size - 1)],
        "position": np.sort(rng.uniform(*extent, size)),
        "neg_log10_p": rng.exponential(300, size),
        "lead_r2": rng.random(size),
        "probability": rng.random(size) / size,
        "signal": rng.integers(0, 9, size),
    }
    figure = draw_locus(result, extent, 5e-8, 0.95)
    assert_legible(figure)
    assert len(figure.as_bytes("svg", 150)) < 1_500_000


def test_ten_million_variants_on_thousands_of_scaffolds_give_a_small_legible_scan(stored, style):
    z = np.random.default_rng(1).standard_normal(10_000_000, np.float32)
    shown = visible_variants(z)
    expected, observed, _ = quantiles(z, 1000)
    overview = {
        "chromosome": np.where(shown < 8e6, shown // 400_000, 20 + (shown - 8_000_000) // 500),
        "position": np.where(shown < 8e6, shown % 400_000, shown % 500) * 300,
        "neg_log10_p": neg_log10_p(z[shown], 1000),
        "expected": expected,
        "observed": observed,
    }
    names = [f"NW_0{index:08}.1" for index in range(4020)]
    figure = draw_scan(stored[0].traits[-1], overview, names, "bp")
    assert_legible(figure)
    assert len(figure.as_bytes("svg", 150)) < 300_000


@given(st.text(st.characters(exclude_categories=()), min_size=1, max_size=30).filter(str.strip))
@example('</text><script>alert(1)</script>]]><!--&amp;"%s')
@example("a\x00\x0b\ud800\uffff\u202e体重 $x^$")
@example('a x="1.23456 M" b>')
def test_any_name_stays_text_in_a_well_formed_file(name):
    with house_style():
        figure = new_figure(1, "title", name)
    root = ElementTree.fromstring(compact(figure.as_bytes("svg", 72)))
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    assert [text.text for text in root.iterfind(".//{*}text")] == ["title", printable]
    assert root.find(".//{*}script") is None


@pytest.mark.parametrize(
    "change",
    [
        lambda axes: None,
        lambda axes: axes.set_yticks([1, 2], ["one", "two"], color="red"),
        lambda axes: axes.set(ylim=(0.1, 99), yscale="log"),
        lambda axes: axes.tick_params(labelsize=14),
    ],
)
def test_quick_axes_draw_what_matplotlibs_own_do(finished, monkeypatch, change):
    def drawn():
        (figure,) = gwfm.figures(finished, trait="noise").values()
        with house_style():
            change(figure.axes[0])
        return figure.as_bytes("png", 60)

    quick = drawn()
    monkeypatch.setattr(layout, "QuickAxes", Axes)
    assert drawn() == quick


def test_dots_in_svg_lie_where_matplotlib_puts_its_own(style):
    figure, own = new_figure(2, "", ""), io.BytesIO()
    axes = layout.add_axes(figure, (1, 9), (0.5, 1.5), (0, 10), (0, 1))
    layout.points(axes, [1, 4, 7], [0.2, np.nan, 0.9], "#0072b2", 5)
    figure.savefig(own, format="svg")
    uses = ElementTree.fromstring(own.getvalue()).iterfind(".//{*}use")
    paths = ElementTree.fromstring(figure.as_bytes("svg", 72)).iterfind(".//{*}path")
    (dots,) = (path for path in paths if "#0072b2" in path.get("style"))
    assert "stroke-width: 5; stroke-linecap: round" in dots.get("style")
    assert dots.get("d") == "".join(
        f"M{float(use.get('x')):.2f} {float(use.get('y')):.2f}h.01" for use in uses
    )


def test_the_api_gives_figures_that_a_notebook_shows_and_a_user_can_change(finished):
    figures = gwfm.figures(finished, trait="height")
    assert sorted(name.split("-")[0] for name in figures) == ["locus", "locus", "scan"]
    name, figure = next(item for item in figures.items() if item[0].startswith("locus"))
    start, end = map(int, name.split("-")[-2:])
    assert isinstance(figure, Figure)
    assert figure.axes[0].get_xlim()[0] < start < end < figure.axes[0].get_xlim()[1]
    before = figure._repr_png_()
    figure.axes[0].axvline(start)
    assert before.startswith(b"\x89PNG") and figure._repr_png_() != before


@given(st.lists(st.tuples(st.floats(0, 10), st.floats(0.1, 1)), min_size=1, max_size=10))
def test_spread_labels_keep_their_order_apart_and_move_least(labels):
    wanted, widths = np.array(sorted(labels, key=lambda label: label[0])).T
    centres = spread(wanted, widths, 0, 10)
    assert (np.diff(centres) >= (widths[1:] + widths[:-1]) / 2 - 1e-9).all()
    assert -1e-9 <= centres[0] - widths[0] / 2 <= centres[-1] + widths[-1] / 2 <= 10 + 1e-9
    offsets = np.cumsum(widths) - widths / 2
    unbounded = offsets + isotonic_regression(wanted - offsets).x
    np.testing.assert_allclose(spread(wanted, widths, -99, 99), unbounded, atol=1e-9)


def test_overlapping_genes_take_other_lanes_while_there_are_any():
    starts, ends = np.array([0.0, 1, 2, 5.5, 20]), np.array([10.0, 3, 4, 6, 21])
    assert lanes(starts, ends, 3, 0.1).tolist() == [0, 1, 2, 1, 0]
    assert lanes(starts, ends, 2, 0.1).tolist() == [0, 1, 1, 1, 0]


def test_the_map_of_traits_puts_a_locus_at_its_lead_and_each_key_stands_alone(finished):
    figure = gwfm.figures(finished)["traits"]
    loci = gwfm.RunResult(str(finished)).loci.query("chrom == '1'")
    with mock.patch("gwfm.reporting.gallery.draw_trait_map") as draw:
        gwfm.figures(finished)
    places = draw.call_args.args[0]
    assert sorted(places.lead[places.chromosome == 0]) == sorted(loci["lead_position"])
    assert "probably shares another trait's causal variant" in [
        text.get_text() for text in figure.findobj(Text)
    ]
