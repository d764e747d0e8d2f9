"""Whole runs: cached, gated and published."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from . import _native
from ._model import Model
from ._progress import Call
from ._settings import Settings, native
from ._tables import Frame, Kind, Location, Table, as_frame, kind_of, location


class Run:
    """A published run, which `run` returns. It stands for its folder wherever a path is taken."""

    folder: Path | str
    """The folder that holds its tables and its model; a URL if `output` is one."""
    manifest: dict[str, Any]
    """What it was made from, and how it went, as in its `manifest.json`."""

    def __init__(
        self, folder: Path | str, manifest: dict[str, Any], kind: Kind, frames: Settings
    ) -> None:
        self.folder, self.manifest, self._kind, self._frames = folder, manifest, kind, frames

    @cached_property
    def model(self) -> Model:
        """The published model."""
        with Call() as worker:
            inner = _native.Model.load(worker, str(self.folder), native(self._frames))
        return Model(inner, self._kind)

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
    keys = pipeline if isinstance(pipeline, Mapping) else None
    tables = {"students": students, "colleges": colleges, "preferences": preferences}
    settings = native(keys, set, keeps=True, **tables)
    with Call(threads, progress) as worker:
        flags = (bool(tune), bool(force), bool(accept), None if run_id is None else str(run_id))
        folder, manifest = _native.run(worker, file, settings, flags)
    address = folder if "://" in folder else Path(folder)
    return Run(address, json.loads(manifest), kind_of(*tables.values()), settings.kept_frames())
