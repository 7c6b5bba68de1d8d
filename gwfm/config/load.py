"""Settings from a TOML file, overridden by flags or keyword arguments."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gwfm.config.base import Settings
from gwfm.errors import InputError, Problems

ConfigPath = str | os.PathLike[str]

# One file can serve several commands: a command reads the top level and then its own section.
COMMAND_SECTIONS = ("run", "locus", "graph", "simulate")
_CLUSTER_SHORTHANDS = ("workers", "scheduler", "dashboard")


def read_config(path: ConfigPath) -> dict[str, Any]:
    try:
        content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path of the config.") from error
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. See configs/ for examples."
        ) from error
    return _with_underscores(content)


def load_settings[Model: Settings](
    model: type[Model],
    command: str,
    config: ConfigPath | Settings | None,
    overrides: Mapping[str, Any],
) -> Model:
    """Validate the settings of `command`. An override of None counts as not given."""
    if isinstance(config, Settings):
        content, config = config.model_dump(exclude_unset=True), None
    else:
        content = read_config(config) if config is not None else {}
    shared = {key: value for key, value in content.items() if key not in COMMAND_SECTIONS}
    own = content.get(command, {})
    if not isinstance(own, dict):
        raise InputError(f"{config}: '{command}' names a section. Write it as [{command}].")
    given = {key: value for key, value in overrides.items() if value is not None}
    values: dict[str, Any] = {}
    for layer in (shared, own, given):
        values = _overlay(values, layer)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise _explain(error, model, given, config) from None


def _with_underscores(table: Mapping[str, Any]) -> dict[str, Any]:
    """Accept keys spelled as the flags are. Nested tables may hold users' own keys."""
    return {
        key.replace("-", "_"): _with_underscores(value)
        if key in (*COMMAND_SECTIONS, "cluster") and isinstance(value, dict)
        else value
        for key, value in table.items()
    }


def _overlay(values: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**values, **layer}
    shorthands = {key: merged.pop(key) for key in _CLUSTER_SHORTHANDS if key in merged}
    sections = [values.get("cluster", {}), layer.get("cluster", {}), shorthands]
    if any(sections) and all(isinstance(section, Mapping | Settings) for section in sections):
        merged["cluster"] = {key: value for part in sections for key, value in dict(part).items()}
    return merged


def _explain(
    error: ValidationError,
    model: type[Settings],
    given: Mapping[str, Any],
    config: ConfigPath | None,
) -> InputError:
    problems = Problems()
    for detail in error.errors():
        keys = [part for part in detail["loc"] if isinstance(part, str)]
        reason = detail["msg"].removeprefix("Value error, ")
        if not keys:
            problems.add(reason)
            continue
        flag = "--" + keys[-1].replace("_", "-")
        from_file = config is not None and not given.keys() & set(keys)
        name = f"{config}: {'.'.join(keys)}" if from_file else flag
        if detail["type"] == "missing":
            problems.add(f"{flag} is required. Give it as a flag or in the config file.")
        elif detail["type"] == "extra_forbidden":
            close = difflib.get_close_matches(keys[-1], list(model.model_fields), n=1)
            fix = f"Did you mean '{close[0]}'?" if close else "Remove it."
            problems.add(f"{name} is not a setting of this command. {fix}")
        else:
            problems.add(f"{name} = {detail['input']!r}: {reason}.")
    return problems.error()
