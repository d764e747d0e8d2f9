"""Whole runs: cached, gated and published."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from . import _native
from ._fitting import load_as
from ._model import Model
from ._progress import Call
from ._settings import (
    PATHS,
    Keys,
    Settings,
    get,
    merged,
    native,
    sections,
    with_copied_frames,
    with_tables,
)
from ._tables import Frame, Kind, Location, Table, as_frame, kind_of, location


class Run:
    """A published run, which `run` returns. It stands for its folder wherever a path is taken."""

    folder: Path | str
    """The folder that holds its tables and its model; a URL if `output` is one."""
    manifest: dict[str, Any]
    """What it was made from, and how it went, as in its `manifest.json`."""

    def __init__(
        self, folder: Path | str, manifest: dict[str, Any], kind: Kind, frames: Keys
    ) -> None:
        self.folder, self.manifest, self._kind, self._frames = folder, manifest, kind, frames

    @cached_property
    def model(self) -> Model:
        """The published model."""
        return load_as(self.folder, self._kind, self._frames)

    def table(self, name: str) -> Frame:
        """One of its tables, whole, such as `"recommendations"` or `"mutual/students"`."""
        with Call() as worker:
            return as_frame(_native.run_table(worker, str(self.folder), str(name)), self._kind)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<matchrank run {self.manifest['run_id']} in {self.folder}>"


def run(
    pipeline: Location | Settings,
    set: Settings | None = None,
    students: Table | None = None,
    colleges: Table | None = None,
    preferences: Table | None = None,
    *,
    tune: bool = False,
    force: bool = False,
    accept: bool = False,
    run_id: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Runs every stage that is not up to date, and publishes the result, as `matchrank run` does.

    `pipeline` is a pipeline file, or its keys as a dict. `set` overrides keys, as in
    `{"train.epochs": 5}`, and the three tables replace the file's. A frame may stand for any path.
    After an error, the last run stays published.
    """
    file = None if isinstance(pipeline, Mapping) else location("pipeline", pipeline)
    keys = merged(
        sections(pipeline if isinstance(pipeline, Mapping) else None), sections(set, "set")
    )
    tables = {"students": students, "colleges": colleges, "preferences": preferences}
    keys = with_tables(keys, **{name: x for name, x in tables.items() if x is not None})
    with Call(threads, progress) as worker:
        flags = (bool(tune), bool(force), bool(accept), None if run_id is None else str(run_id))
        folder, manifest = _native.run(worker, file, native(keys), flags)
    given = {f"{x}.{y}": get(keys, x, y) for x, y in (("colleges", "path"), *PATHS)}
    frames = sections({key: x for key, x in given.items() if hasattr(x, "__arrow_c_stream__")})
    address = folder if "://" in folder else Path(folder)
    return Run(
        address,
        json.loads(manifest),
        kind_of(students, colleges, preferences),
        with_copied_frames(frames),
    )
