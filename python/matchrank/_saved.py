"""What Python stores beside a model: its settings, its metrics and its table of colleges."""

import hashlib
import json
from dataclasses import dataclass

from ._errors import InputError
from ._settings import Keys, get, merged, without_frames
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


@dataclass
class FitRecord:
    settings: Keys
    metrics: Frame | None

    def files(self) -> dict[str, bytes]:
        """Of the frames, only the colleges' is stored, since the others name students."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        files, colleges = {}, get(self.settings, "colleges", "path")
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
