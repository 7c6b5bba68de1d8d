"""The one place where a user's file, compressed or not, becomes bytes or text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import pyarrow as pa
from charset_normalizer import from_bytes

from gwfm.errors import InputError
from gwfm.io.remote import file_size, open_file
from gwfm.io.text import workbooks

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_BGZF_TAG = slice(12, 14)
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BLOCK_CHARACTERS = 1 << 23
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
_SAVE = "Check that it is the right file and is whole, or save it as UTF-8."
_UNREADABLE = {
    b"\x6c\x1b\x01": "holds PLINK genotypes, not text. Check which file went to which option",
    b"\xfd7zXZ": "is compressed with xz. Unpack it with xz -d",
}


def cut_short(url: str, sign: str) -> InputError:
    return InputError(f"{url} is truncated or corrupt: {sign}. Copy or write the file again.")


@contextmanager
def open_content(url: str) -> Iterator[io.BufferedReader[Any]]:
    """The bytes of a file, decompressed if need be."""
    with open_file(url) as handle:
        start = handle.read(_BGZF_TAG.stop)
        codec = next((name for magic, name in _CODECS.items() if start.startswith(magic)), None)
        if codec == "gzip" and start[_BGZF_TAG] == b"BC":
            # A bgzip file cut between two blocks would otherwise read as a shorter, sound one.
            handle.seek(max(file_size(url) - len(_BGZF_END), 0))
            if handle.read() != _BGZF_END:
                raise cut_short(url, "bgzip's end-of-file marker is missing")
        handle.seek(0)
        if codec is None:
            yield io.BufferedReader(handle)
            return
        try:
            yield io.BufferedReader(pa.CompressedInputStream(handle, codec))
        except OSError as error:
            raise cut_short(url, f"it does not decompress ({error})") from error


@contextmanager
def open_text(url: str, sampled: int = _BLOCK_CHARACTERS) -> Iterator[TextIO]:
    """Text or a workbook, with line ends as "\\n". The first `sampled` bytes tell the encoding."""
    try:
        with open_content(url) as content:
            if content.peek(4).startswith(workbooks.MAGIC):
                yield io.StringIO(workbooks.workbook_text(content, url), newline=None)
                return
            start = content.read(sampled) + content.readline(sampled)
        for prefix, advice in _UNREADABLE.items():
            if start.startswith(prefix):
                raise InputError(f"{url} {advice}.")
        # A line end is half a character of UTF-16.
        start = start[:-1] if len(start) > sampled and len(start) % 2 else start
        matches = from_bytes(
            start, cp_isolation=list(_ENCODINGS), threshold=1, preemptive_behaviour=False
        )
        # Nearly any bytes are Windows-1252, but none are UTF-8 by chance.
        possible = {name for match in matches for name in match.could_be_from_charset}
        encoding = next((_ENCODINGS[name] for name in _ENCODINGS if name in possible), None)
        if encoding is None:
            raise InputError(f"{url} is not text. {_SAVE}")
        with open_content(url) as content:
            yield io.TextIOWrapper(content, encoding)
    except UnicodeError as error:
        raise InputError(f"{url} is cut short, or mixes encodings ({error}). {_SAVE}") from None
    except OSError as error:
        raise InputError(f"{url} cannot be read: {error.strerror or error}.") from None


def text_blocks(url: str, size: int = _BLOCK_CHARACTERS) -> Iterator[str]:
    """The file in pieces of whole lines, each of about `size` characters."""
    with open_text(url, size) as stream:
        while block := stream.read(size):
            if "\0" in block:
                raise InputError(f"{url} is not text: it holds zero bytes. {_SAVE}")
            yield block + stream.readline()


def read_lines(url: str) -> list[str]:
    """Every line, without its line end."""
    lines: list[str] = []
    for block in text_blocks(url):
        lines += block.removesuffix("\n").split("\n")
    if not any(line.strip() for line in lines):
        raise InputError(f"{url} is empty.")
    return lines
