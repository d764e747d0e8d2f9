"""Plants a marker in columns that matchrank must not keep, and finds it in what matchrank wrote."""

import gzip
import pickletools
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# It is one lower-case word, so it survives being read as a category, a set or a text.
MARKER = "zqmarkerqz"
# The digits that every planted number starts with.
NUMBER = 918273645
# The columns that `planted` adds. Name them in `ignore` where they would be features.
PLANTED = ["email", "note", "account"]


def planted(frame, columns=PLANTED):
    """A pandas frame with marked columns: distinct texts, texts that repeat, and numbers."""
    rows = range(len(frame))
    added = {
        "email": [f"{MARKER}{row}@example.org" for row in rows],
        "note": [f"{MARKER} {row % 5}" for row in rows],
        "account": [NUMBER * 1_000_000 + row for row in rows],
    }
    return frame.assign(**{name: added[name] for name in columns})


def files_with_marker(folder):
    """The files under a folder that hold a marker, by their paths within it."""
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    assert files, f"{folder} has no file to search"
    return [str(path.relative_to(folder)) for path in files if has_marker(path.read_bytes())]


def has_marker(content):
    """Whether the bytes of a file hold a marker, as they are or once they are decoded."""
    lower = content.lower()
    if MARKER.encode() in lower or str(NUMBER).encode() in lower:
        return True
    return any(has_marker(part) for part in decoded(content))


def decoded(content):
    """The parts of a Parquet, Arrow, gzip or pickle file, each as bytes that can be searched."""
    if content.startswith(b"PAR1"):
        yield from cells(pq.ParquetFile(pa.BufferReader(content)).read())
    elif content.startswith(b"ARROW1"):
        yield from cells(pa.ipc.open_file(content).read_all())
    elif is_stream(content, 0):
        # A cluster's shard holds several streams, one after another, and then an index.
        source = pa.BufferReader(content)
        while is_stream(content, source.tell()):
            yield from cells(pa.ipc.open_stream(source).read_all())
    elif content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)
    elif content.startswith((b"\x80\x04\x95", b"\x80\x05\x95")):
        for _, value, _ in pickletools.genops(content):
            if isinstance(value, bytes | bytearray):
                yield bytes(value)


def is_stream(content, start):
    """Whether an Arrow stream starts here: four bytes of 255, and the length of its schema."""
    mark, length = content[start : start + 4], content[start + 4 : start + 8]
    return mark == b"\xff" * 4 and 0 < int.from_bytes(length, "little") < len(content) - start


def cells(table):
    yield str(table.schema.metadata).encode()
    for column in table.columns:
        for chunk in column.chunks:
            yield from values_of(chunk)


def values_of(array):
    kind = array.type
    if pa.types.is_dictionary(kind):
        # A dictionary keeps the values of rows that were dropped.
        yield from values_of(array.dictionary)
    elif pa.types.is_struct(kind):
        for field in array.flatten():
            yield from values_of(field)
    elif pa.types.is_nested(kind):
        yield from values_of(array.values)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        # The digits of a float could hold the marker's by chance, so numbers are compared by value.
        numbers = array.drop_null().to_numpy()
        if ((numbers >= NUMBER * 1e6) & (numbers < (NUMBER + 1) * 1e6)).any():
            yield MARKER.encode()
    else:
        values = array.unique().to_pylist()
        yield b"\n" + b"\n".join(x if isinstance(x, bytes) else str(x).encode() for x in values)
