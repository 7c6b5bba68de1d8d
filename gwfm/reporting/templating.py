"""The page's templates, compiled once and kept beside the package as Python keeps its modules."""

import shlex
from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from gwfm.reporting import wording
from gwfm.version import __version__

_COMPILED = Path(__file__).with_name("__pycache__")


class _OptionalCache(jinja2.FileSystemBytecodeCache):
    """A folder that is read-only or full, or a damaged file, only means compiling again."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def environment() -> jinja2.Environment:
    # Jinja notices a change of template or of Python, but not of itself or of the options below.
    names = f"template-%s.gwfm-{__version__}.jinja-{jinja2.__version__}.cache"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        bytecode_cache=_OptionalCache(str(_COMPILED), names),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    phrases = (wording.count, wording.level, wording.listed, wording.loci, wording.number)
    for phrase in (*phrases, wording.p_relation, wording.p_value, wording.percent):
        templates.filters[phrase.__name__] = phrase
    templates.filters["shell_word"] = shlex.quote
    return templates
