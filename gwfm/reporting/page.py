"""One self-contained page: its templates, embedded figures, and the policy that confines it."""

import base64
import hashlib
import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

from gwfm.reporting import wording
from gwfm.reporting.gallery import Drawing, file_stems
from gwfm.reporting.templating import environment
from gwfm.store.run_folder import Record

MOST_PAGE_BYTES = 24_000_000
_MOST_FIGURE_BYTES = 13_000_000
# Twice a screen's, for dense clouds of points.
_DPI = 150


@dataclass(frozen=True)
class Picture:
    uri: str
    file_name: str


def embed(drawings: Sequence[Drawing], most: int | None) -> dict[str, Picture]:
    """The first drawings, as many as are asked for and the page has room for.

    As an image, an SVG can run no script and shares no ids or styles with the page.
    """
    stems, pictures, room = file_stems(drawings), {}, _MOST_FIGURE_BYTES
    for drawing in drawings[:most]:
        encoded = base64.b64encode(drawing.render("svg", _DPI)).decode()
        room -= len(encoded)
        if room < 0:
            break
        uri = f"data:image/svg+xml;base64,{encoded}"
        pictures[drawing.key] = Picture(uri, f"{stems[drawing.key]}.svg")
    return pictures


def render(template: str, record: Record, url: str, **content: Any) -> bytes:
    style, script = _asset("report.css"), _asset("report.js")
    policy = (
        f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; "
        f"script-src '{_hash(script)}'; base-uri 'none'; form-action 'none'"
    )
    page = environment().get_template(template)
    return page.render(
        record=record,
        settings=record["settings"],
        setting_rows=list(_flattened(record["settings"].items())),
        folder_name=PurePosixPath(url).name,
        rebuild=f"gwfm report {shlex.quote(url)}",
        style=style,
        script=script,
        policy=policy,
        **content,
    ).encode(errors="replace")


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _flattened(items: Iterable[tuple[str, Any]], prefix: str = "") -> Iterable[tuple[str, str]]:
    """The settings that have a value."""
    for name, value in items:
        if isinstance(value, dict):
            yield from _flattened(value.items(), f"{prefix}{name}.")
        elif isinstance(value, list | tuple) and value:
            yield prefix + name, wording.listed([str(each) for each in value], 50)
        elif value not in (None, [], ()):
            yield prefix + name, value if isinstance(value, str) else json.dumps(value)
