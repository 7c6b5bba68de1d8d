import csv
import gzip
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from gwfm.errors import InputError
from gwfm.io.text.table import parse_table, read_table

CLEAN = "id\tHDL\tweight\na\t1.5\t20\nb\tNA\t21.25\nc\t-0.5\t19\n"
SEMICOLONS = CLEAN.replace("\t", ";").replace(".", ",")
SAVED_AS = {
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "aligned": "".join(f"  {line}\n" for line in CLEAN.replace("\t", "    ").splitlines()),
    "semicolons": SEMICOLONS,
    "spaces and decimal commas": CLEAN.replace("\t", " ").replace(".", ","),
    "sep line": "sep=;\n" + SEMICOLONS,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Blood lipids, spring 2021\n\n" + CLEAN,
    "title with a known name": "Sample id list\n" + CLEAN.replace("\t", " "),
    "padded title": "Lipids;;\n;;\n" + SEMICOLONS,
    "comments": "# by hand\n#" + CLEAN + "# d\t1\t2\n",
    "empty rows": CLEAN.replace("\nb", "\n\t\t\n\n   \nb") + "\n\n",
    "trailing separators": CLEAN.replace("\n", "\t\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.replace("\t", ",").splitlines()),
    "quotes": '"' + CLEAN.rstrip().replace("\t", '","').replace("\n", '"\n"') + '"',
    "units": CLEAN.replace("\na", "\n-\tmmol/l\tg\na"),
    "footer": CLEAN + "Total\t1\t60.25\nMeasured after fasting\n",
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "excel missing": CLEAN.replace("NA", "#N/A"),
}


@pytest.mark.parametrize("name", ["table.txt", "table.gz"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(write, form, name):
    table = read_table(write(SAVED_AS[form], name), {"id", "hdl"})
    assert table.header == ["id", "HDL", "weight"]
    assert table.texts(0) == ["a", "b", "c"]
    np.testing.assert_array_equal(table.numbers(1), [1.5, np.nan, -0.5])
    np.testing.assert_array_equal(table.numbers(2), [20, 21.25, 19])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["é", "Größe", "Müller's 5 µg", "Ñandú"])
def test_excels_encodings(write, encoding, name):
    content = CLEAN.replace("\nb", f"\n{name}").replace("\n", "\r\n").encode(encoding)
    assert read_table(write(content), {"id"}).texts(0) == ["a", name, "c"]


def test_a_workbook(tmp_path):
    frame = pd.DataFrame({"id": ["007", 12, "a b"], "HDL": [1.234, None, 987]})
    frame.to_excel(tmp_path / "table.xlsx", index=False, startrow=2, startcol=1)
    table = read_table(str(tmp_path / "table.xlsx"), {"id"})
    assert (table.header, table.texts(0)) == (["id", "HDL"], ["007", "12", "a b"])
    np.testing.assert_array_equal(table.numbers(1), frame["HDL"])


def test_decimal_commas_are_no_separator_without_a_header(write):
    assert read_table(write("rs1 0,5\nrs2 -1,25\n")).numbers(1).tolist() == [0.5, -1.25]


def test_r_writes_no_name_above_its_row_names(write):
    table = read_table(write('"HDL" "LDL"\n"a" 1 2\n"b" 3 4\n'))
    assert (table.header, table.row(1)) == (["", "HDL", "LDL"], ["b", "3", "4"])


def test_a_value_that_fills_a_column_is_no_header(write):
    table = read_table(write("Tier,Art\na,mouse\nb,mouse\nc,mouse\n"), {"mouse"})
    assert (table.header, len(table)) == (None, 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id\tHDL\n", "header but no rows"),
        (CLEAN[:-4], "line 4: expected 3 fields separated by tabs, but found 2"),
        (CLEAN.replace("\t", ",").replace("21.25", "21,25"), "line 3: .* Put quotes"),
        (CLEAN.replace("\t20", '\t"20'), "line 2: a field opens with a quote"),
        (CLEAN + "\0\0\0", "zero bytes"),
        (b"PK\x03\x04", "damaged workbook"),
        (b"\x6c\x1b\x01\xff", "PLINK genotypes"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "truncated or corrupt"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(write, content, message):
    with pytest.raises(InputError, match=f"table.txt.*{message}"):
        read_table(write(content), {"id"})


def column(*cells, other="7"):
    lines = ["id\tx\ty", *(f"s\t{cell}\t{other}" for cell in cells)]
    return parse_table(lines, "file", {"id"}).numbers(1).tolist()


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (("1,234", "5,5"), "7", [1.234, 5.5]),
        (("1,234", "5.5"), "7", [1234, 5.5]),
        (("1,234", "1,234,567"), "7", [1234, 1234567]),
        (("1,234", "987"), "0,5", [1.234, 987]),
        (("1,234", "987"), "0.5", [1234, 987]),
        (("1.234", "1.234,5"), "7", [1234, 1234.5]),
        (("1.234", "987"), "0.5", [1.234, 987]),
        (("1.234", "2.345"), "7", [1.234, 2.345]),
        (("1 234,5", "1'234"), "7", [1234.5, 1234]),
    ],
)
def test_the_column_or_else_the_file_settles_the_decimal_mark(cells, other, expected):
    assert column(*cells, other=other) == expected


@pytest.mark.parametrize(
    ("cells", "other"),
    [(("1,234", "987"), "7"), (("1.234", "987"), "7"), (("1.234", "2.345"), "0,5")],
)
def test_a_mark_that_nothing_settles_is_refused(cells, other):
    with pytest.raises(InputError, match=r"line 2: '1.234' in x is ambiguous"):
        column(*cells, other=other)


@given(
    rows=st.lists(
        st.tuples(
            st.text('abé,;" \t', max_size=6).map(lambda text: f"s{text}x"),
            st.floats(allow_infinity=False),
        ),
        min_size=1,
    ),
    separator=st.sampled_from("\t,; "),
    decimal=st.sampled_from(".,"),
    title=st.sampled_from(["", "Results\n\n", "# note\n"]),
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, decimal, title):
    rows = [*rows, ("last", 0.5)]
    if separator == " ":
        rows = [(name.replace("\t", ""), value) for name, value in rows]
    text = io.StringIO(title)
    text.seek(len(title))
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows([("id", "x"), *((n, repr(v).replace(".", decimal)) for n, v in rows)])
    table = parse_table(text.getvalue().split("\n"), "file", {"id"})
    assert table.texts(0) == [name for name, _ in rows]
    np.testing.assert_array_equal(table.numbers(1), [value for _, value in rows])


@given(st.lists(st.text('id1.,;\t "#-', max_size=10), min_size=1, max_size=6))
def test_any_text_gives_a_rectangle_or_an_input_error(lines):
    with suppress(InputError):
        table = parse_table(lines, "file", {"id"})
        assert {len(table.row(row)) for row in range(len(table))} == {table.width}
