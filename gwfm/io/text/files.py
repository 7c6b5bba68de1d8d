"""The one place where a user's file, compressed or not, becomes bytes or text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import pyarrow as pa

from gwfm.errors import InputError
from gwfm.io.remote import file_size, open_file

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2"}
_BGZF_TAG = slice(12, 14)
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_UNREADABLE = {
    b"PK\x03\x04": "is a workbook or a zip archive. Save the sheet as CSV UTF-8, or unzip it",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save the sheet as CSV UTF-8",
    b"\x6c\x1b\x01": "holds PLINK genotypes, not text. Check which file went to which option",
    b"\xfd7zXZ": "is compressed with xz. Unpack it with xz -d",
}


def cut_short(url: str, sign: str) -> InputError:
    return InputError(f"{url} is truncated or corrupt: {sign}. Copy or write the file again.")


@contextmanager
def open_content(url: str) -> "Iterator[io.BufferedReader[Any]]":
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
def open_text(url: str) -> Iterator[TextIO]:
    """Open a UTF-8 file, with line ends as "\\n". Faults in reading it become `InputError`."""
    try:
        with open_content(url) as content:
            for prefix, advice in _UNREADABLE.items():
                if content.peek(len(prefix)).startswith(prefix):
                    raise InputError(f"{url} {advice}.")
            yield io.TextIOWrapper(content, encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{url} is not UTF-8 text (it holds the byte 0x{error.object[error.start]:02x}). "
            "Save it as UTF-8; in Excel, choose CSV UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{url} cannot be read: {error.strerror or error}.") from None


def text_blocks(url: str, size: int = 1 << 23) -> Iterator[str]:
    """The file in pieces of whole lines, each of about `size` characters."""
    with open_text(url) as stream:
        while block := stream.read(size):
            if "\0" in block:
                raise InputError(
                    f"{url} is not UTF-8 text: it holds zero bytes. If it is the right file, "
                    "copy it again or save it as UTF-8."
                )
            yield block + stream.readline()


def read_lines(url: str) -> list[str]:
    """Every line, without its line end."""
    lines: list[str] = []
    for block in text_blocks(url):
        lines += block.removesuffix("\n").split("\n")
    if not any(line.strip() for line in lines):
        raise InputError(f"{url} is empty.")
    return lines
