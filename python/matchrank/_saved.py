"""What Python stores beside a model: its settings, its metrics and its table of colleges."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

from ._errors import InputError
from ._settings import Keys, merged, without_frames
from ._tables import Frame

FORMAT_VERSION = 1
INDEX = "model/fit.json"
METRICS = "model/fit_metrics.parquet"
COLLEGES = "model/fit_colleges.parquet"
# A published run has these instead.
MANIFEST, RUN_METRICS = "manifest.json", "metrics.parquet"
FILES = (INDEX, METRICS, COLLEGES, MANIFEST, RUN_METRICS)
OF_RUNS = ("output", "keep", "model", "gate", "demand", "mutual")
UNSET = dict.fromkeys(("path", "sheet", "version", "header"))


def kept_settings(keys: Keys) -> Keys:
    """Those that hold for other students too."""
    unset = {"students": UNSET, "preferences": UNSET, "train": {"warm_start": None}}
    return merged(keys, dict.fromkeys(OF_RUNS) | unset)


def used_part(colleges: Frame, used: Mapping[str, list[str | None] | None]) -> Frame:
    """The `used` columns of a table, of which some have other cells in place of their own."""
    import pyarrow as pa

    while any(pa.types.is_struct(kind) for kind in colleges.schema.types):
        colleges = colleges.flatten()
    fields, columns = [], []
    for field, column in zip(colleges.schema, colleges.columns, strict=True):
        # A table's names are read without the spaces around them.
        name = field.name if field.name in used else field.name.strip()
        if name in used:
            if pa.types.is_dictionary(field.type):
                # A category's levels may hold the values of rows that were dropped before the fit.
                field = pa.field(field.name, field.type.value_type)
                column = column.cast(field.type)
            is_replaced = used[name] is not None
            fields.append(pa.field(field.name, pa.string()) if is_replaced else field)
            columns.append(pa.array(used[name], pa.string()) if is_replaced else column)
    return pa.table(columns, schema=pa.schema(fields))


@dataclass
class FitRecord:
    settings: Keys
    metrics: Frame | None

    def files(self, colleges: Frame | None) -> dict[str, bytes]:
        """`colleges` is what may be stored of their frame. The other frames name students."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        files = {}
        for name, table in ((METRICS, self.metrics), (COLLEGES, colleges)):
            if isinstance(table, pa.Table):
                pq.write_table(table, sink := pa.BufferOutputStream())
                files[name] = sink.getvalue().to_pybytes()
        index = {
            "format_version": FORMAT_VERSION,
            "settings": without_frames(self.settings, lambda name, _: name),
            "sha256": {name: hashlib.sha256(x).hexdigest() for name, x in files.items()},
        }
        return files | {INDEX: json.dumps(index, indent=2).encode()}

    @classmethod
    def read(cls, folder: str, files: dict[str, bytes]) -> "FitRecord":
        """A model that Rust saved has none of the files, and so the default settings."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        def table(name: str) -> Frame | None:
            return (
                pq.ParquetFile(pa.BufferReader(files[name])).read(use_threads=False)
                if name in files
                else None
            )

        try:
            if INDEX not in files:
                settings = json.loads(files[MANIFEST])["settings"] if MANIFEST in files else {}
                return cls(kept_settings(settings), table(RUN_METRICS))
            index = json.loads(files[INDEX])
            if index["format_version"] > FORMAT_VERSION:
                raise ValueError("a later release of matchrank wrote it")
            for name, digest in index["sha256"].items():
                if hashlib.sha256(files.get(name, b"")).hexdigest() != digest:
                    raise ValueError(f"{name} is damaged, or has changed since it was written")
            stored = {"colleges": {"path": table(COLLEGES)}} if COLLEGES in files else {}
            return cls(merged(index["settings"], stored), table(METRICS))
        except (
            pa.ArrowException,
            AttributeError,
            KeyError,
            OSError,
            TypeError,
            ValueError,
        ) as cause:
            raise InputError(f"cannot read {folder}: {cause}") from cause
