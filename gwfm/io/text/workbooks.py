"""A spreadsheet as tab-separated text, so that every reader of text takes one."""

import io
import logging
import math
from typing import IO, Any

import pandas as pd

from gwfm.errors import InputError, some

log = logging.getLogger(__name__)

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def workbook_text(content: IO[bytes], url: str) -> str:
    """The first sheet that holds a table. Its rows keep their numbers."""
    try:
        options: dict[str, Any] = {"header": None, "dtype": object, "keep_default_na": False}
        sheets = pd.read_excel(io.BytesIO(content.read()), None, engine="calamine", **options)
    except Exception as error:  # calamine's errors and those of pandas share no base class.
        raise InputError(
            f"{url} is a zip archive or a damaged workbook ({error}). Unzip it, or save it again."
        ) from error
    filled = [name for name, sheet in sheets.items() if sheet.size]
    tables = [name for name in filled if min(sheets[name].shape) > 1] or filled
    if not tables:
        return ""
    if tables[1:]:
        log.warning("%s: read the sheet %s, and not %s", url, tables[0], some(tables[1:]))
    return sheets[tables[0]].map(_cell).to_csv(sep="\t", header=False, index=False)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return " ".join(str(value).removesuffix(" 00:00:00").split())
    text = "" if math.isnan(value) else repr(value)
    # In text, 1.234 could also be a thousand and more.
    return text + "0" * (text[-4:-3] == ".")
