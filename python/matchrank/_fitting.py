"""Fits a model, loads one, and measures anyone's scores."""

from typing import Any

from . import _native
from ._model import Model
from ._progress import Call
from ._settings import Settings, names_a_time, native, required
from ._tables import Frame, Location, Table, as_frame, as_input, kind_of, location


def fit(
    students: Table | None,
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

    With `preferences.time`, `preferences` is a log of events. `students` may then be None, and the
    students are the ids in the log. `preferences.as_of` also takes a date or a datetime, and
    `split.horizon` a timedelta. The keys of `preferences.levels` may be text or numbers.
    """
    tables = cohort_tables(students, colleges, preferences, settings)
    with Call(threads, progress) as worker:
        inner = _native.Model.fit(worker, native(settings, keeps=True, **tables), bool(tune))
    return Model(inner, kind_of(students, colleges, preferences))


def load(folder: Location) -> Model:
    """The model of a run, such as `out/latest` or an `s3://` URL, or one that was saved."""
    with Call() as worker:
        return Model(_native.Model.load(worker, location("folder", folder), native()), "pyarrow")


def evaluate(
    scores: Table,
    students: Table | None,
    colleges: Table,
    preferences: Table,
    settings: Settings | None = None,
    *,
    threads: int | None = None,
) -> Frame:
    """Measures a table of `student_id, college_id, score` as matchrank measures its own scores.

    The result has the columns of `Model.metrics`, and the baselines' rows too. With a fit's
    `settings`, the splits hold the same students as that fit's.

    For a log, `students` may be None. The scores are measured on the log's last horizon, so they
    must come from the events before it alone.
    """
    tables = cohort_tables(students, colleges, preferences, settings)
    with Call(threads) as worker:
        metrics = _native.evaluate(worker, native(settings, **tables), as_input("scores", scores))
    return as_frame([metrics], kind_of(scores, students, colleges, preferences))


def cohort_tables(
    students: object, colleges: object, preferences: object, settings: Settings | None
) -> dict[str, Any]:
    """The tables by name. Only a log can do without the students' table."""
    profiles = {} if students is None and names_a_time(settings) else {"students": students}
    return required(**profiles, colleges=colleges, preferences=preferences)
