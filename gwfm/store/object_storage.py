"""S3 and GCS through fsspec, with failures turned into messages that hold no credentials."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import fsspec

from gwfm.errors import GwfmError, InputError

_EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs"}
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_ADVICE = {
    "s3": "Check the bucket's name, your credentials (AWS_ACCESS_KEY_ID and "
    "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE) and any AWS_ENDPOINT_URL",
    "gcs": "Check the bucket's name and your credentials (GOOGLE_APPLICATION_CREDENTIALS)",
}
# A cached listing would hide what other workers have written since.
FRESH_LISTINGS = {"use_listings_cache": False}
_ACTIONS = {"pipe_file": "written", "put_file": "written", "rm": "removed", "rm_file": "removed"}


class StorageError(GwfmError):
    """Object storage refused a request or did not answer."""


def refuse_credentials(url: str) -> None:
    if found := re.match(r"(\w+://)[^/@:]*:[^@]*@(.*)", url):
        raise InputError(
            f"{found[1]}***@{found[2]} has credentials in it, which would reach the logs. "
            "Put them in the environment."
        )


class ObjectStorage:
    """The fsspec filesystem of a URL. A missing object is a FileNotFoundError, as on disk."""

    def __init__(self, url: str) -> None:
        refuse_credentials(url)
        protocol = url.split("://")[0]
        if protocol not in _EXTRAS:
            raise InputError(
                f"{url}: only local paths, s3:// and gs:// can be used. Copy it first."
            )
        self._url, self._extra = url, _EXTRAS[protocol]
        try:
            self._system = fsspec.filesystem(protocol, **FRESH_LISTINGS)
        except ImportError as error:
            raise InputError(
                f"{url} needs gwfm's '{self._extra}' extra: pip install '.[{self._extra}]'"
            ) from error

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._system, name)

        def call(*arguments: Any, **options: Any) -> Any:
            with self.explaining(_ACTIONS.get(name, "read")):
                return method(*arguments, **options)

        return call

    def exists(self, path: str) -> bool:
        return self._kind(path) is not None

    def isfile(self, path: str) -> bool:
        return self._kind(path) == "file"

    def _kind(self, path: str) -> str | None:
        """fsspec's own `exists` and `isfile` take any failure for absence."""
        try:
            return str(self.info(path)["type"])
        except FileNotFoundError:
            return None

    @contextmanager
    def explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_absent = isinstance(error, FileNotFoundError) and action != "written"
            if is_absent or isinstance(error, GwfmError):
                raise
            # The libraries' errors share no base class, and may hold the signed request.
            raise self._explain(error, action) from None

    def _explain(self, error: Exception, action: str) -> StorageError:
        reason = str(error).rstrip(".") or type(error).__name__
        for secret in filter(None, map(os.environ.get, _SECRET_VARIABLES)):
            reason = reason.replace(secret, "***")
        return StorageError(f"{self._url} cannot be {action}: {reason}. {_ADVICE[self._extra]}.")
