"""Hands nested dicts of a pipeline file's keys to the library. A frame may stand for a path."""

import datetime
import json
import math
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from . import _native
from ._errors import InputError
from ._tables import as_input, copied, id_text, is_record, items_of, plain

Settings: TypeAlias = Mapping[str, Any]

MAX_DEPTH = 8
# The endings of the keys that may hold a path.
PATH_KEYS = (".path", ".table", ".priorities", ".other")
# A model keeps none of these tables, so they need no copy.
UNKEPT = ("students.path", "preferences.path")


def plain_value(value: Any, key: str, given: dict[str, Any], depth: int = 0) -> Any:
    """A value as JSON holds it. Its frames and models go to `given`, by their keys."""
    if depth > MAX_DEPTH:
        raise InputError(f"`{key}` is nested more deeply than any setting")
    if is_record(value) and (isinstance(value, Mapping) or key.endswith("].capacity")):
        items = ((id_text(name), item) for name, item in value.items())
        return {x: plain_value(y, f"{key}.{x}", given, depth + 1) for x, y in items}
    if (listed := items_of(value)) is not None:
        return [plain_value(x, f"{key}[{at}]", given, depth + 1) for at, x in enumerate(listed)]
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "_add_to"):
        given[key] = value
        return ""
    if isinstance(value, os.PathLike):
        return as_input(key, value)
    if isinstance(value, str) and key.endswith(PATH_KEYS):
        return os.path.expanduser(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"`{key}` takes no nan or inf")
    is_span = isinstance(value, datetime.timedelta) or type(value).__name__ == "timedelta64"
    if is_span and key == "split.horizon":
        # A bare number would say that the log's times are numbers, not dates.
        return f"{plain(value)}s"
    value = plain(value)
    # Arithmetic on a column makes floats of ids and of seats.
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def native(*layers: Settings | None, keeps: bool = False, **tables: object) -> _native.Settings:
    """Applies each layer of keys in turn, and then gives each of `tables` that is not None.

    With `keeps`, the settings outlast the call, so they get their own copies of frames.
    """
    settings = _native.Settings()
    paths = {x: as_input(x.split(".")[0], y) for x, y in tables.items() if y is not None}
    for layer in (*layers, {f"{name}.path": table for name, table in paths.items()}):
        if not isinstance(layer, Mapping | None):
            raise InputError("`settings` takes a dict of a pipeline file's keys")
        for key, value in (layer or {}).items():
            given: dict[str, Any] = {}
            settings.set(str(key), json.dumps(plain_value(value, str(key), given)))
            for name, item in given.items():
                if hasattr(item, "_add_to"):
                    item._add_to(settings, name)
                    continue
                table = as_input(name.removesuffix(".path"), item)
                settings.table(name, copied(table) if keeps and name not in UNKEPT else table)
    return settings


def names_a_time(settings: Settings | None) -> bool:
    """Whether `settings` make the preferences a log, by a dotted key or in a nested dict."""
    if not isinstance(settings, Mapping):
        return False
    section = settings.get("preferences")
    nested = section.get("time") if isinstance(section, Mapping) else None
    return settings.get("preferences.time", nested) is not None


def required(**tables: object) -> dict[str, Any]:
    for name, table in tables.items():
        if table is None:
            raise InputError(f"{name}: None is not a table; give a frame or a path")
    return tables
