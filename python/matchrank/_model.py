"""A trained model."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._display import Displayed
from ._errors import InputError, count
from ._progress import Call, warn
from ._results import Results, Simulation
from ._settings import Settings, native, required
from ._tables import (
    Frame,
    Kind,
    Location,
    Table,
    as_event,
    as_frame,
    as_json,
    flattened,
    id_text,
    is_record,
    items_of,
    kind_of,
    location,
    plain,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PICKLE_VERSION = 2


class Model(Displayed):
    """A trained model, from `fit` or `load`.

    It never changes, so threads and forked processes can share it. It can be pickled.
    """

    def __init__(self, inner: _native.Model, kind: Kind) -> None:
        self._inner, self._kind = inner, kind
        # Only a pickle of format 1 brings its tables of pairs along.
        self._links: dict[str, Any] = {}

    @property
    def college_ids(self) -> list[Any]:
        """The colleges' ids, in the order of the columns of `scores`."""
        return list(self._inner.college_ids()[0].to_pylist())

    @property
    def metrics(self) -> Frame | None:
        """The model's and the baselines' metrics, as in a run's `metrics.parquet`.

        None for a model that an earlier release saved from Rust.
        """
        metrics = self._inner.metrics()
        return None if metrics is None else as_frame([metrics], self._kind)

    def recommend(
        self,
        students: Table | Mapping[str, Any],
        top_k: int = 10,
        choices: Table | Iterable[Any] | None = None,
        *,
        pairs: Table | Mapping[Any, Mapping[str, Any]] | None = None,
        eligibility: Table | None = None,
        only: Iterable[Any] | None = None,
        threads: int | None = None,
    ) -> Frame:
        """Each student's best open colleges with seats, as `student_id, college_id, rank, score`.

        `choices` is a table of preferences. Its colleges are left out, and the rest are ranked by
        what goes with them. `pairs` and `eligibility` stand for the tables `features.table` and
        `eligibility.table`. A model that was trained with those needs them for any student who was
        not in its fit.

        One student may be a dict, in which a column that is not given counts as missing. Their
        `choices` are then a list of college ids, best first, `only` lists the colleges that are
        open to them, and `pairs` is a dict such as `{104: {"visits": 2}}`.

        For a log, a table of `choices` holds events. They join the histories that the model has for
        these ids. A model that was saved or pickled has none, so it needs `choices`, which may be
        empty. A dict's history is its `choices` alone, oldest first. Each is an id, or an event
        such as `{"college_id": 104, "time": datetime(2026, 3, 2, 9), "kind": "apply"}`, whose time
        and kind may be left out. A time may also be a date, text, or one of pandas or numpy.
        """
        top_k = count("top_k", top_k)
        if is_record(students):
            if eligibility is not None:
                raise InputError("for one student, give the open colleges' ids in `only`")
            request = self._request(students, pairs, choices=choices, only=only)
            return self._recommend_one(students, request, top_k)
        if only is not None:
            raise InputError("for a table of students, give the open colleges as `eligibility`")
        settings = self._scoring(students, choices, pairs, eligibility)
        with Call(threads) as worker:
            best = self._inner.recommend(worker, settings, top_k)
        return as_frame([best], kind_of(students, otherwise=self._kind))

    def scores(
        self,
        students: Table,
        *,
        choices: Table | None = None,
        pairs: Table | None = None,
        eligibility: Table | None = None,
        threads: int | None = None,
    ) -> NDArray[np.float32]:
        """A row for each row of `students` and a column for each of `college_ids`.

        A closed college is NaN, and so is all of a blank row. Scores are comparable only within a
        row. The other arguments are those of `recommend`: a college that `choices` leaves out is
        NaN too, and a log's model that was saved or pickled needs `choices`.
        """
        import numpy as np

        settings = self._scoring(students, choices, pairs, eligibility)
        with Call(threads) as worker:
            cells = np.frombuffer(self._inner.scores(worker, settings), np.float32)
        return cells.reshape(-1, len(self._inner.college_ids()))

    def explain(
        self,
        student: Mapping[str, Any],
        college_id: object,
        *,
        choices: Iterable[Any] | None = None,
        pairs: Mapping[Any, Mapping[str, Any]] | None = None,
    ) -> Frame:
        """The parts of a student's score for a college, largest first. They add up to the score.

        The columns are `part, student_feature, college_or_pair_feature`. `choices` and `pairs` are
        as in `recommend`. Choices play a part only in the model of a log, where each college of the
        history has a part such as "because of your application to 104".
        """
        request = self._request(student, pairs, choices=choices)
        parts = self._inner.explain(request, id_text(college_id))
        return as_frame([parts], self._kind)

    def run(
        self,
        students: Table | None,
        preferences: Table | None = None,
        settings: Settings | None = None,
        *,
        colleges: Table | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Results:
        """Does in memory what a pipeline does once it has trained, and gives the same tables.

        It recommends, evaluates, and runs each of `[mutual]`, `[demand]`, `[assign]` and
        `[simulate]` that is set, as in `{"demand": {}, "assign.priority_by": ["gpa"]}`. A model
        that was fitted with the sides swapped may stand for `mutual.other` or for priorities.

        `colleges` and `settings` replace those of the fit, except for `[split]`. Nothing is
        trained, so `[train]`, `[factorize]` and `evaluate.folds` play no part.

        For a log, `preferences` holds all of the events up to now, and `students` may be None.
        """
        keys = native(settings, students=students, preferences=preferences, colleges=colleges)
        with Call(threads, progress) as worker:
            tables = self._inner.run(worker, keys, False)
        leading = preferences if students is None else students
        return Results(tables, kind_of(leading, otherwise=self._kind))

    def simulate(
        self,
        students: Table,
        preferences: Table | None = None,
        scenarios: Sequence[Settings] | None = None,
        draws: int | None = None,
        *,
        colleges: Table | None = None,
        settings: Settings | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Simulation:
        """Gives out the seats `draws` times, 100 by default, under each scenario and under none.

        A student with a list in `preferences` keeps it, and the others' lists are drawn. A scenario
        is a dict with a `name` and any of `close`, `capacity`, `colleges`, `students`, `priorities`
        and `priority_by`.

        `colleges` and `settings` replace those of the fit. The seats are in the column that
        `colleges.capacity` names, and else in `capacity`.
        """
        scenarios = [scenarios] if isinstance(scenarios, Mapping) else scenarios
        given = {"scenario": scenarios, "draws": draws}
        own = {f"simulate.{key}": value for key, value in given.items() if value is not None}
        keys = native(
            settings, own, **required(students=students), preferences=preferences, colleges=colleges
        )
        with Call(threads, progress) as worker:
            tables = self._inner.run(worker, keys, True)
        return Simulation(tables, self._inner.draws(keys), kind_of(students, otherwise=self._kind))

    def save(self, folder: Location) -> None:
        """Saves the model as `model/` inside `folder`, whole or not at all, and never over another.

        `load`, `matchrank recommend` and a pipeline's key `model` then take `folder`.
        """
        with Call() as worker:
            self._inner.save(worker, location("folder", folder))

    def _add_to(self, settings: _native.Settings, key: str) -> None:
        self._inner.add_to(settings, key)

    def _scoring(
        self, students: object, choices: object, pairs: object, eligibility: object
    ) -> _native.Settings:
        pairs = self._links.get("pairs") if pairs is None else pairs
        eligibility = self._links.get("eligibility") if eligibility is None else eligibility
        tables = {"preferences": choices, "features.table": pairs, "eligibility.table": eligibility}
        return native(keeps=False, **required(students=students), **tables)

    def _request(self, student: Mapping[str, Any], pairs: object, **lists: object) -> str:
        """One student, as a line that `matchrank recommend` would take."""
        student = flattened(student) if is_record(student) else student
        request = {"profile": json.loads(as_json("student", student))}
        for column in student:
            if not self._inner.expects(str(column)):
                warn(f"the model does not use the student's {str(column)!r:.100}")
        if pairs is not None:
            request["pairs"] = json.loads(as_json("pairs", pairs))
        for name, colleges in lists.items():
            if colleges is None:
                continue
            if (listed := items_of(colleges)) is None:
                raise InputError(f"for one student, `{name}` takes a list of college ids")
            request[name] = [as_event(x) if is_record(x) else id_text(x) for x in listed]
        return json.dumps(request)

    def _recommend_one(self, student: Mapping[str, Any], request: str, top_k: int) -> Frame:
        import pyarrow as pa

        best, warnings = self._inner.recommend_one(request, top_k)
        for message in warnings + ([] if len(best) else ["the student has no open college left"]):
            warn(message)
        own = plain(student.get(self._inner.id_column()))
        is_long = isinstance(own, int) and abs(own) >= 2**63
        ids = pa.repeat(str(own) if is_long else own, len(best))
        return as_frame([best.add_column(0, "student_id", ids)], self._kind)

    def __getstate__(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(folder)
            files = {path.name: path.read_bytes() for path in Path(folder, "model").iterdir()}
        return {"format_version": PICKLE_VERSION, "files": files, "kind": self._kind}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format_version"] > PICKLE_VERSION:
            raise InputError("a later release of matchrank pickled this model; upgrade matchrank")
        with tempfile.TemporaryDirectory() as folder, Call() as worker:
            Path(folder, "model").mkdir()
            for name, content in state["files"].items():
                Path(folder, "model", name).write_bytes(content)
            # A pickle of format 1 holds the fit's frames among its settings.
            self._inner = _native.Model.load(worker, folder, native(state.get("settings")))
        self._links, self._kind = state.get("links", {}), state["kind"]

    def _display(self) -> tuple[str, list[str], list[list[str]]]:
        title = f"matchrank model of {len(self.college_ids):,} colleges"
        metrics = self._inner.metrics()
        rows = [] if metrics is None else metrics.to_pylist()
        rows = [row for row in rows if row["metric"] == "ndcg" and row["slice_column"] is None]
        if not rows:
            return title, [], []
        splits = ["test", "cross_validation", "validation", "train"]
        split = min((row["split"] for row in rows), key=splits.index)
        k = min((row["k"] for row in rows if row["k"]), key=lambda k: abs(k - 10))
        rows = [row for row in rows if (row["split"], row["k"]) == (split, k)]
        lines = [
            [
                x["model"],
                f"{x['value']:.3f}",
                "" if x["low"] is None else f"{x['low']:.3f} to {x['high']:.3f}",
            ]
            for x in rows
        ]
        title += f", on {rows[0]['students']:,} {split} students"
        return title, ["Model", f"NDCG@{k}", "95% interval"], lines
