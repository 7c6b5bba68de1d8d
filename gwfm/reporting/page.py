"""One self-contained page: its templates, embedded figures, and the policy that confines it."""

import base64
import hashlib
import json
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

import jinja2

from gwfm.reporting import wording
from gwfm.reporting.figures.svg import compact
from gwfm.reporting.gallery import Drawing, file_stems
from gwfm.store.runs.folder import Record

MOST_PAGE_BYTES = 24_000_000
_MOST_FIGURE_BYTES = 20_000_000
_SCRIPTS = ("elements", "listing", "gene_search", "gene_export", "gene_tables", "gene_mark", "page")

Draw = Callable[[Sequence[Drawing]], Iterable[bytes]]
"""Gives the drawings as SVG, in order."""


@dataclass(frozen=True)
class Picture:
    uri: str
    file_name: str


def embed(draw: Draw, drawings: Sequence[Drawing], most: int | None) -> dict[str, Picture]:
    """The first drawings, as many as are asked for and the page has room for.

    As an image, an SVG can run no script and shares no ids or styles with the page.
    """
    stems, pictures, room = file_stems(drawings), {}, _MOST_FIGURE_BYTES
    for drawing, svg in zip(drawings, draw(drawings[:most]), strict=False):
        encoded = base64.b64encode(compact(svg)).decode()
        room -= len(encoded)
        if room < 0:
            break
        uri = f"data:image/svg+xml;base64,{encoded}"
        pictures[drawing.key] = Picture(uri, f"{stems[drawing.key]}.svg")
    return pictures


def render(template: str, record: Record, url: str, **content: Any) -> bytes:
    style = _asset("report.css") + _asset("print.css")
    script = '"use strict";\n' + "".join(_asset(f"scripts/{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; "
        f"script-src '{_hash(script)}'; base-uri 'none'; form-action 'none'"
    )
    page = _templates().get_template(template)
    return page.render(
        record=record,
        settings=record["settings"],
        setting_rows=list(_flattened(record["settings"].items())),
        folder_name=PurePosixPath(url).name,
        rebuild="gwfm report .",
        style=style,
        script=script,
        policy=policy,
        **content,
    ).encode(errors="replace")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    phrases = (wording.count, wording.level, wording.listed, wording.loci, wording.number)
    for phrase in (*phrases, wording.p_relation, wording.p_value, wording.percent, wording.point):
        templates.filters[phrase.__name__] = phrase
    templates.filters["shell_word"] = shlex.quote
    templates.filters["file_name"] = _without_folders
    return templates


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
            yield prefix + name, wording.listed([_without_folders(str(v)) for v in value], 50)
        elif value not in (None, [], ()):
            yield (
                prefix + name,
                _without_folders(value) if isinstance(value, str) else json.dumps(value),
            )


def _without_folders(text: str) -> str:
    """A page gets passed around, and a path can name people and projects."""
    return PurePosixPath(text).name if text.startswith("/") or "://" in text else text
