"""Converts the caller's tables to Arrow's, and back.

pyarrow is imported where it is used, in every file, so that the command starts without it.
"""

import datetime
import decimal
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Literal, Protocol, TypeAlias, TypeGuard

from ._errors import InputError

MAX_NESTING = 32


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Location: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = ArrowStream | Location
# A union, since stubtest takes a single `Literal` of several values for a mismatch.
Kind: TypeAlias = Literal["pandas"] | Literal["polars"] | Literal["pyarrow"]
# A pandas, polars or pyarrow frame, none of which need be installed to check types.
Frame: TypeAlias = Any


def kind_of(*tables: object, otherwise: Kind = "pyarrow") -> Kind:
    """The library of the first table that is a frame."""
    for table in tables:
        if hasattr(table, "__arrow_c_stream__"):
            pandas, polars = (sys.modules.get(name) for name in ("pandas", "polars"))
            if pandas and isinstance(table, pandas.DataFrame):
                return "pandas"
            return "polars" if polars and isinstance(table, polars.DataFrame) else "pyarrow"
    return otherwise


def location(name: str, path: object) -> str:
    """A URL, or a path that no change of the working folder moves."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"`{name}` takes a path, not {path!r:.80}")
    text = os.fsdecode(path)
    return text if "://" in text else os.path.join(os.getcwd(), os.path.expanduser(text))


def as_input(name: str, table: object) -> Frame | str:
    """A pyarrow table, which shares the frame's memory where it can, or else a path."""
    import pyarrow as pa

    if isinstance(table, str | os.PathLike):
        return location(name, table)
    if not hasattr(table, "__arrow_c_stream__"):
        advice = "call its `collect()`" if hasattr(table, "collect") else "give a frame or a path"
        raise InputError(f"{name}: a {type(table).__name__} is not a table; {advice}")
    try:
        read = from_pandas(table) if kind_of(table) == "pandas" else pa.table(table)
    except MemoryError:
        raise
    except Exception as cause:  # Each library that makes tables has errors of its own.
        raise InputError(f"{name}: it cannot be read as a table ({cause})") from cause
    if isinstance(table, pa.RecordBatchReader) and read.num_rows == 0:
        raise InputError(f"{name}: the reader has no rows left; give its `read_all()` instead")
    return read


def copied(table: Frame) -> Frame:
    """Copies a pyarrow table, which may share its memory with a frame that the caller edits."""
    import pyarrow as pa

    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_stream(sink.getvalue(), options=options).read_all()


def from_pandas(frame: Frame) -> Frame:
    """Converts to Arrow. A named index becomes a column, and a column of mixed types is text."""
    import pyarrow as pa

    names = [str(name) for name in frame.columns]
    columns = [column for _, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in names:
            names.append(str(name))
            columns.append(frame.index.get_level_values(level))

    def convert(column: Frame) -> Frame:
        values: Frame = getattr(column.dtype, "categories", column)
        if str(values.dtype).startswith("interval"):
            column = column.astype("string")
        elif str(values.dtype).startswith("period"):
            # As categories, periods would lose their frequency on the way.
            column = column.astype(values.dtype)
        try:
            array = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            return pa.array(column.astype("string"), from_pandas=True)
        kind = getattr(array.type, "value_type", array.type)
        if values.dtype == object and pa.types.is_temporal(kind) and is_mixed(values.dropna()):
            cells = column.astype(object).where(column.notna(), None)
            return pa.array([None if x is None else id_text(x) for x in cells], pa.string())
        return array

    return pa.table([convert(column) for column in columns], names=names)


def is_mixed(times: Iterable[object]) -> bool:
    """Whether pyarrow would take a number among times for a count from 1970, or cut off a time."""
    kinds = {type(time) for time in times}
    has_numbers = any(issubclass(x, Real) and x.__name__ != "timedelta64" for x in kinds)
    return has_numbers or (datetime.date in kinds and len(kinds) > 1)


def as_frame(batches: Iterable[Frame], kind: Kind) -> Frame:
    import pyarrow as pa

    table = pa.Table.from_batches(list(batches))
    if kind == "polars":
        import polars

        return polars.DataFrame(table)
    if kind == "pyarrow":
        return table
    import pandas

    # Whole numbers with gaps would become floats, which round long ids.
    gapped = [x.name for x, y in zip(table.schema, table.columns, strict=True) if y.null_count]
    frame = table.to_pandas(use_threads=False)
    for name in gapped:
        if name.endswith("_id") and pa.types.is_integer(table[name].type):
            frame[name] = pandas.array(table[name].to_pylist())
    return frame


def is_record(value: object) -> TypeGuard[Mapping[Any, Any]]:
    """Whether a value is a dict, or a pandas series such as a frame's row."""
    return isinstance(value, Mapping) or (getattr(value, "ndim", 0) == 1 and hasattr(value, "keys"))


def items_of(value: Any) -> list[Any] | None:
    """The items of a list, an array or any library's column; None for any other value."""
    if isinstance(value, list | tuple | set | frozenset | range) or getattr(value, "ndim", 0) == 1:
        return list(value)
    if hasattr(value, "to_pylist") and not hasattr(value, "schema"):
        return list(value.to_pylist())
    return list(value.to_list()) if hasattr(value, "to_list") else None


def plain(value: Any) -> Any:
    """A cell as JSON can hold it. Whatever stands for a missing value is None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if (items := items_of(value)) is not None:
        return [plain(item) for item in items]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, decimal.Decimal):
        # As text it would be read by the table's decimal mark.
        is_whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if is_whole else plain(float(value))
    if type(value).__name__ == "float32":
        return plain(float(str(value)))
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__name__ == "Period":
        return plain(value.start_time)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return plain(value.total_seconds())
    if type(value).__name__ == "timedelta64":
        return plain(value / type(value)(1, "s"))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "tolist") and type(value).__name__ != "datetime64":
        return plain(value.tolist())
    return None if str(value) in ("NaT", "nan") else str(value)


def id_text(value: object) -> str:
    """An id as text, spelled as a table's cell would be: 17, not 17.0."""
    value = plain(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_event(event: Mapping[Any, Any]) -> dict[str, str | None]:
    """An event of a log as a request holds it. Its college, its time and its kind are all text."""
    return {str(x): None if plain(y) is None else id_text(y) for x, y in event.items()}


def as_json(name: str, record: object) -> str:
    if not is_record(record):
        raise InputError(f"`{name}` takes a dict, not a {type(record).__name__}")
    try:
        return json.dumps(plain(dict(record)))
    except RecursionError:
        raise InputError(f"`{name}` is nested too deeply") from None


def flattened(record: Mapping[Any, Any], start: str = "") -> dict[str, Any]:
    """Makes each field of a nested dict a column, as a struct's fields are in a table."""
    columns: dict[str, Any] = {}
    for name, value in record.items():
        is_struct = isinstance(value, Mapping) and start.count(".") < MAX_NESTING
        columns |= flattened(value, f"{start}{name}.") if is_struct else {f"{start}{name}": value}
    return columns
