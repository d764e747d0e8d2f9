"""A pipeline file's keys as a nested dict, in which a frame may stand for a path."""

import json
import math
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from . import _native
from ._errors import InputError
from ._tables import Frame, as_input, id_text, location, plain

Settings: TypeAlias = Mapping[str, Any]
Keys: TypeAlias = dict[str, Any]

# To the library, a path that starts so names a frame.
FRAME = "frame:"
# The keys that name a table or a run, and that a model keeps.
PATHS = (("features", "table"), ("eligibility", "table"), ("assign", "priorities"))
MAX_DEPTH = 8


def normalised(value: Any, key: str = "", depth: int = 0) -> Any:
    """A copy of plain values, paths as text, and pyarrow tables."""
    if depth > MAX_DEPTH:
        raise InputError(f"`{key}` is nested more deeply than any setting")
    if isinstance(value, Mapping):
        names = {id_text(name): item for name, item in value.items()}
        return {x: normalised(y, f"{key}.{x}".lstrip("."), depth + 1) for x, y in names.items()}
    if isinstance(value, list | tuple | set | range) or getattr(value, "ndim", 0) == 1:
        return [normalised(item, key, depth + 1) for item in value]
    if isinstance(value, os.PathLike) or hasattr(value, "__arrow_c_stream__"):
        return as_input(key, value)
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"`{key}` takes no nan or inf")
    return plain(value)


def sections(settings: Settings | None, name: str = "settings") -> Keys:
    """A checked copy, in which `{"train.epochs": 5}` has become `{"train": {"epochs": 5}}`."""
    if not isinstance(settings, Mapping | None):
        raise InputError(f"`{name}` takes a dict of a pipeline file's keys")
    keys: Keys = {}
    for key, value in normalised(settings or {}).items():
        section, dot, inner = key.partition(".")
        keys = merged(keys, {section: {inner: value} if dot else value})
    return keys


def merged(keys: Keys, others: Keys) -> Keys:
    """`others` replace single keys of a section, and None unsets a key or a section."""
    both = dict(keys)
    for name, value in others.items():
        is_section = isinstance(value, dict) and isinstance(both.get(name), dict)
        both[name] = both[name] | value if is_section else value
    return both


def get(keys: Keys, section: str, key: str) -> Any:
    return keys[section].get(key) if isinstance(keys.get(section), dict) else None


def with_tables(keys: Keys, **tables: object) -> Keys:
    """With each table as the `path` of its section."""
    paths = {x: None if table is None else as_input(x, table) for x, table in tables.items()}
    return merged(keys, {section: {"path": path} for section, path in paths.items()})


def for_memory(settings: Settings | None) -> Keys:
    """Without the keys of publishing, and with paths that no change of the working folder moves."""
    keys = merged(sections(settings), {"output": None, "keep": None})
    for section, key in PATHS:
        if isinstance(path := get(keys, section, key), str):
            keys[section][key] = location(f"{section}.{key}", path)
    return keys


def without_frames(value: Any, keep: Callable[[str, Frame], str], key: str = "") -> Any:
    """Ready for JSON: unset keys are left out, and each frame is the name that `keep` gives it."""
    if isinstance(value, dict):
        given = ((name, item) for name, item in value.items() if item is not None)
        return {x: without_frames(y, keep, f"{key}.{x}".lstrip(".")) for x, y in given}
    if isinstance(value, list):
        return [without_frames(item, keep, f"{key}[{at}]") for at, item in enumerate(value)]
    if hasattr(value, "__arrow_c_stream__"):
        return FRAME + keep(key.removesuffix(".path"), value)
    return value


def native(keys: Keys, **frames: Frame) -> _native.Settings:
    """`frames` are further ones, which no key names."""

    def keep(name: str, frame: Frame) -> str:
        frames[name] = frame
        return name

    return _native.Settings(json.dumps(without_frames(keys, keep)), frames)
