from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from scipy.optimize import isotonic_regression

from gwfm.lmm.overview import neg_log10_p, quantiles, visible_variants
from gwfm.reporting.figures import font
from gwfm.reporting.figures.graph import draw_graph
from gwfm.reporting.figures.labels import lanes, spread
from gwfm.reporting.figures.locus import draw_locus
from gwfm.reporting.figures.panel import round_values
from gwfm.reporting.figures.printing import as_figure, house_style, printed_bytes
from gwfm.reporting.figures.scan import draw_scan
from gwfm.reporting.figures.sheet import Sheet
from gwfm.reporting.figures.svg import svg_bytes
from gwfm.reporting.findings import read_findings
from gwfm.reporting.graph_findings import GraphFindings
from gwfm.reporting.source import open_source
from gwfm.store.results import Results
from gwfm.store.run_folder import RunFolder


def assert_legible(sheet):
    """No text covers another or leaves the figure, as matplotlib itself measures them."""
    with house_style():
        figure = as_figure(sheet)
        renderer = FigureCanvasAgg(figure).get_renderer()
        texts = [text for text in figure.findobj(Text) if text.get_text()]
        boxes = [(text.get_text(), text.get_window_extent(renderer).padded(-1)) for text in texts]
    frame = figure.bbox
    assert [t for t, box in boxes if not all(frame.contains(*xy) for xy in box.corners())] == []
    assert [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)] == []


@pytest.fixture
def stored(finished):
    folder = RunFolder(str(finished))
    findings = read_findings(Results(folder), folder.record())
    return findings, Results(folder).loci.read_json(f"{findings.loci[0].key}.json")


@pytest.mark.parametrize("name", ["finished", "graphed"])
def test_no_label_covers_another(name, request):
    folder = RunFolder(str(request.getfixturevalue(name)))
    for drawing in open_source(folder, folder.record()).drawings:
        assert_legible(drawing.draw())


@pytest.mark.parametrize("n_variants", [0, 400])
def test_an_empty_or_crowded_graph_with_long_names_stays_legible(n_variants):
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


def test_a_crowded_locus_with_long_names_stays_legible_and_small(stored):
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
    sheet = draw_locus(result, extent, 5e-8, 0.95)
    assert_legible(sheet)
    assert len(svg_bytes(sheet, 150)) < 1_500_000


def test_ten_million_variants_on_thousands_of_scaffolds_give_a_small_legible_scan(stored):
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
    sheet = draw_scan(stored[0].traits[-1], overview, names)
    assert_legible(sheet)
    assert len(svg_bytes(sheet, 150)) < 300_000


def test_control_characters_and_any_script_can_be_drawn(recwarn):
    sheet = Sheet(1)
    sheet.text(1, 0.5, "a\x00b\x1b\n体重 \ud800$x^$")
    assert "a b  体重  $x^$" in svg_bytes(sheet, 72).decode()
    assert printed_bytes(sheet, "pdf", 72).startswith(b"%PDF")
    assert [str(each.message) for each in recwarn if "lyph" in str(each.message)] == []


@given(st.text(st.characters(exclude_categories=()), min_size=1, max_size=30))
@example('</text><script>alert(1)</script>]]><!--&amp;"%s')
@example("\x00\x0b\ud800\uffff\u202e")
def test_any_name_stays_text_in_a_well_formed_svg(name):
    sheet = Sheet(1)
    sheet.text(1, 0.5, name)
    sheet.badge(5, 0.5, name, "white", "black")
    root = ElementTree.fromstring(svg_bytes(sheet, 72))
    tags = [element.tag.split("}")[1] for element in root.iter()]
    assert tags == ["svg", "rect", "g", "path", "text", "text"]
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    assert [element.text for element in root.iterfind("{*}text")] == [printable] * 2


def test_what_has_no_place_is_not_drawn():
    def draw(x):
        sheet = Sheet(1)
        sheet.points(x, 0.5, "red", 5)
        sheet.line(x, 0.5, "red", 1)
        sheet.segments((x, 0, x, 1), "red")
        sheet.boxes((x, 0, 9, 1), "red")
        return svg_bytes(sheet, 72)

    assert draw([1, np.nan, 2, np.inf]) == draw([1, 2])
    assert draw([np.nan]) == draw([]) == svg_bytes(Sheet(1), 72)


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_letters_are_as_wide_as_matplotlib_draws_them(weight):
    face = FontProperties(family=font.FAMILY, weight=weight, size=72)
    for letter in "Wi1%\u2026\u03a9\u0416":
        one, two = (
            text_to_path.get_text_width_height_descent(letter * times, face, ismath=False)[0]
            for times in (1, 2)
        )
        width = font.text_width(letter, 72, weight == "bold")
        assert width == pytest.approx((two - one) / 72, abs=0.002)
    assert font.text_width("体", 72, weight == "bold") >= 1


def test_the_font_is_found_when_it_is_not_beside_matplotlib(monkeypatch):
    beside = font._matplotlib_data()
    monkeypatch.setattr(font, "find_spec", lambda name: None)
    assert font._matplotlib_data().samefile(beside)


@given(
    st.integers(0, 10**5),
    st.integers(1, 10**5),
    st.integers(-4, 4),
    st.integers(3, 9),
    st.booleans(),
)
def test_ticks_are_those_of_matplotlib(start, length, exponent, most, integer):
    scale = 10.0 ** (abs(exponent) if integer else exponent)
    low, high = start * scale, (start + length) * scale
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1)
    slack = 1e-6 * (high - low)
    expected = [x for x in locator.tick_values(low, high) if low - slack <= x <= high + slack]
    # Where the limits hold exactly `most` steps, rounding error decides matplotlib's choice.
    if length % most:
        assert round_values((low, high), most, integer) == pytest.approx(expected)
    assert 1 <= len(round_values((low, high), most, integer)) <= most + 1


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
