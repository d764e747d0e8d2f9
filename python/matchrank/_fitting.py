"""Fits a model, loads one, and measures anyone's scores."""

from . import _native
from ._errors import InputError
from ._model import Model
from ._progress import Call
from ._saved import FILES, FitRecord, kept_settings
from ._settings import (
    FRAME,
    Keys,
    Settings,
    for_memory,
    merged,
    native,
    with_copied_frames,
    with_tables,
)
from ._tables import Frame, Kind, Location, Table, as_frame, as_input, kind_of, location


def cohort(settings: Settings | None, **tables: Table) -> Keys:
    for name, table in tables.items():
        if table is None:
            raise InputError(f"{name}: None is not a table; give a frame or a path")
    return with_tables(for_memory(settings), **tables)


def fit(
    students: Table,
    colleges: Table,
    preferences: Table,
    settings: Settings | None = None,
    tune: bool = False,
    threads: int | None = None,
    *,
    progress: bool | None = None,
) -> Model:
    """Trains a model and measures it, in memory.

    `settings` is a pipeline file as a nested dict, such as `{"train": {"epochs": 5}}`. It needs no
    paths, and a frame may stand for any. `tune` searches the training's settings on the validation
    students. `threads` is every core by default. Progress shows in a terminal or a notebook, unless
    `progress` says otherwise. Ctrl-C stops the work.
    """
    import pyarrow as pa

    keys = cohort(settings, students=students, colleges=colleges, preferences=preferences)
    with Call(threads, progress) as worker:
        inner, metrics = _native.Model.fit(worker, native(keys), bool(tune))
    record = FitRecord(with_copied_frames(kept_settings(keys)), pa.table(metrics))
    return Model(inner, record, kind_of(students, colleges, preferences))


def load(folder: Location) -> Model:
    """The model of a run, such as `out/latest` or an `s3://` URL, or one that was saved."""
    return load_as(folder, "pyarrow", {})


def load_as(folder: Location, kind: Kind, frames: Keys) -> Model:
    """`frames` are the keys whose frames the folder does not hold."""
    path = location("folder", folder)
    with Call() as worker:
        inner, files = _native.Model.load(worker, path, FILES)
    record = FitRecord.read(path, files)
    record.settings = kept_settings(merged(record.settings, frames))
    return Model(inner, record, kind)


def evaluate(
    scores: Table,
    students: Table,
    colleges: Table,
    preferences: Table,
    settings: Settings | None = None,
    *,
    threads: int | None = None,
) -> Frame:
    """Measures a table of `student_id, college_id, score` as matchrank measures its own scores.

    The result has the columns of `Model.metrics`, and the baselines' rows too. With a fit's
    `settings`, the splits hold the same students as that fit's.
    """
    keys = cohort(settings, students=students, colleges=colleges, preferences=preferences)
    table = as_input("scores", scores)
    path, frames = (table, {}) if isinstance(table, str) else (f"{FRAME}scores", {"scores": table})
    with Call(threads) as worker:
        metrics = _native.evaluate(worker, native(keys, **frames), path)
    return as_frame([metrics], kind_of(scores, students, colleges, preferences))
