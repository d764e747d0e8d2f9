"""A pipeline file's keys as a nested dict, in which a frame may stand for a path."""

import json
import math
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from . import _native
from ._errors import InputError
from ._tables import Frame, as_input, id_text, is_record, items_of, location, plain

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
    if is_record(value) and (isinstance(value, Mapping) or key.endswith("scenario.capacity")):
        names = {id_text(name): item for name, item in value.items()}
        return {x: normalised(y, f"{key}.{x}".lstrip("."), depth + 1) for x, y in names.items()}
    if (items := items_of(value)) is not None:
        return [normalised(item, key, depth + 1) for item in items]
    if isinstance(value, os.PathLike) or hasattr(value, "__arrow_c_stream__"):
        return as_input(key, value)
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"`{key}` takes no nan or inf")
    value = plain(value)
    # Arithmetic on a column makes floats of ids and of seats.
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def sections(settings: Settings | None, name: str = "settings") -> Keys:
    """A checked copy, in which `{"train.epochs": 5}` has become `{"train": {"epochs": 5}}`."""
    if not isinstance(settings, Mapping | None):
        raise InputError(f"`{name}` takes a dict of a pipeline file's keys")
    keys: Keys = {}
    for key, value in normalised(settings or {}).items():
        section, dot, inner = key.partition(".")
        inner, is_of_table, own = inner.partition(".")
        if is_of_table:
            # The table may have been named by its path alone until now.
            table = get(keys, section, inner)
            value = (table if isinstance(table, dict) else {"path": table}) | {own: value}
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
    for name in tables:
        if not isinstance(keys.get(name), dict | None):
            raise InputError(f"`{name}` is a section; give a dict of its keys")
    paths = {x: None if table is None else as_input(x, table) for x, table in tables.items()}
    return merged(keys, {section: {"path": path} for section, path in paths.items()})


def for_memory(settings: Settings | None) -> Keys:
    """Without the keys of publishing, and with paths that no change of the working folder moves."""
    keys = merged(sections(settings), {"output": None, "keep": None})
    for section, key in PATHS:
        table = get(keys, section, key)
        if isinstance(table, str):
            keys[section][key] = location(f"{section}.{key}", table)
        elif isinstance(table, dict) and isinstance(table.get("path"), str):
            table["path"] = location(f"{section}.{key}", table["path"])
    return keys


def without_frames(value: Any, keep: Callable[[str, Frame], str], key: str = "") -> Any:
    """Ready for JSON: each frame is the name that `keep` gives it."""
    if isinstance(value, dict):
        # Within a key's value, None has nothing to unset.
        given = ((x, y) for x, y in value.items() if y is not None or "." not in key)
        return {x: without_frames(y, keep, f"{key}.{x}".lstrip(".")) for x, y in given}
    if isinstance(value, list):
        return [without_frames(item, keep, f"{key}[{at}]") for at, item in enumerate(value)]
    if hasattr(value, "__arrow_c_stream__"):
        return FRAME + keep(key.removesuffix(".path"), value)
    return value


def with_copied_frames(value: Any) -> Any:
    """A pyarrow table may share its memory with a frame, which the caller is free to edit."""
    import pyarrow as pa

    if isinstance(value, dict):
        return {name: with_copied_frames(item) for name, item in value.items()}
    if isinstance(value, list):
        return [with_copied_frames(item) for item in value]
    if not isinstance(value, pa.Table):
        return value
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), value.schema) as writer:
        writer.write_table(value)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_stream(sink.getvalue(), options=options).read_all()


def native(keys: Keys, **frames: Frame) -> _native.Settings:
    """`frames` are further ones, which no key names."""

    def keep(name: str, frame: Frame) -> str:
        frames[name] = frame
        return name

    return _native.Settings(json.dumps(without_frames(keys, keep)), frames)
