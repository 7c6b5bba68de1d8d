"""Settings of a run on summary statistics."""

import os
from collections.abc import Sequence
from typing import TypedDict

from pydantic import Field

from gwfm.config.base import Location, Locations, Settings, Unkeyed


class StatisticsSettings(Settings):
    statistics: Unkeyed[Location | None] = None
    reference: Unkeyed[Locations] = ()
    samples: Unkeyed[int | None] = Field(None, ge=1)


class StatisticsKeywords(TypedDict, total=False):
    statistics: str | os.PathLike[str] | None
    reference: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    samples: int | None
