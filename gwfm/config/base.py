"""What all settings models share: strict fields, and paths that may be URLs."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict


def resolve_location(path: str | os.PathLike[str]) -> str:
    """Make a local path absolute, since workers need not share our working directory."""
    text = os.fspath(path)
    return (
        text.rstrip("/") if "://" in text else os.path.normpath(Path(text).expanduser().absolute())
    )


def _resolve(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("the path is empty")
    return resolve_location(value) if isinstance(value, str | os.PathLike) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


Location = Annotated[str, BeforeValidator(_resolve)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(_as_list)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class Affects:
    """Marks a setting that changes the stored work of only these stages, and what rests on it."""

    def __init__(self, *stages: str) -> None:
        self.stages = stages


Value = TypeVar("Value")
Unkeyed = Annotated[Value, Affects()]
"""It changes no stored work, or only through data that is keyed by its own content."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def affecting(self, stage: str) -> dict[str, Any]:
        """The settings that a stage's results depend on. One with no mark counts for all."""
        names = {
            name
            for name, field in type(self).model_fields.items()
            if all(stage in mark.stages for mark in field.metadata if isinstance(mark, Affects))
        }
        return self.model_dump(mode="json", include=names)
