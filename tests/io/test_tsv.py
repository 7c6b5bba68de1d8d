import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, strategies as st

from gwfm.io.text.tsv import read_tsv, tsv_bytes


def test_flags_missing_values_and_digits():
    frame = pd.DataFrame(
        {"gene": ["A", None], "start": [171225054, 1], "p": [1 / 3, np.nan], "in": [True, False]}
    )
    body = b"A\t171225054\t0.333333\ttrue\nNA\t1\tNA\tfalse\n"
    assert tsv_bytes(frame, header=False) == body
    assert tsv_bytes(frame) == b"gene\tstart\tp\tin\n" + body
    assert tsv_bytes(frame[:0]) == b"gene\tstart\tp\tin\n"


def test_names_that_look_like_something_else_stay_text():
    frame = pd.DataFrame({"gene": ["NA", "true"], "chrom": ["01", "1"], "in_set": [True, False]})
    pd.testing.assert_frame_equal(read_tsv(tsv_bytes(frame)), frame)


def test_a_name_cannot_break_the_row():
    assert tsv_bytes(pd.DataFrame({"gene": ["a\tb\nc"]}), header=False) == b"a b c\n"


@given(st.lists(st.floats(allow_infinity=False), min_size=1))
def test_floats_keep_six_digits_at_any_size(values):
    written = read_tsv(tsv_bytes(pd.DataFrame({"p": values})))["p"].astype(float)
    np.testing.assert_allclose(written, values, rtol=5.001e-6)


@given(st.lists(st.text("=+-@'\" a1é", max_size=5), min_size=1))
def test_text_is_never_a_formula_and_is_read_back(names):
    content = tsv_bytes(pd.DataFrame({"gene": names, "=n": 1}))
    cells = [cell for row in csv.reader(io.StringIO(content.decode()), "excel-tab") for cell in row]
    assert not [cell for cell in cells if len(cell.strip()) > 1 and cell.strip()[0] in "=+-@"]
    assert read_tsv(content).to_dict("list") == {"gene": names, "=n": [1] * len(names)}
