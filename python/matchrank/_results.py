"""The tables of a run or of a simulation in memory."""

from collections import defaultdict
from typing import Any

from ._display import Displayed
from ._errors import InputError
from ._tables import Frame, Kind, as_frame

MEASURES = {
    "unplaced": "Unplaced",
    "first_choice": "At first choice",
    "top_3": "In their top 3",
    "km": "Km to their seat",
}


class Results:
    """What `Model.run` and `assign` return: the tables that a run would publish."""

    def __init__(self, tables: dict[str, list[Frame]], kind: Kind) -> None:
        self._tables, self._kind = tables, kind

    def table(self, name: str) -> Frame:
        """One of the tables, such as `"demand"`, `"assignment"` or `"mutual/students"`."""
        batches = self._tables.get(str(name).removesuffix(".parquet").removesuffix("/"))
        if batches is None:
            raise InputError(f"there is no table {name!r:.100}; there are {list(self._tables)}")
        return as_frame(batches, self._kind)

    def __repr__(self) -> str:
        return f"<matchrank results: {', '.join(self._tables)}>"


class Simulation(Displayed):
    """What `Model.simulate` returns: the tables of a run's `simulation/` folder."""

    def __init__(self, tables: dict[str, list[Frame]], draws: int, kind: Kind) -> None:
        self._tables = {name.removeprefix("simulation/"): x for name, x in tables.items()}
        self._draws, self._kind = draws, kind

    @property
    def colleges(self) -> Frame:
        """Each college's measures under each scenario, with intervals and changes."""
        return as_frame(self._tables["colleges"], self._kind)

    @property
    def summary(self) -> Frame:
        """The students' measures under each scenario, in all and by `evaluate.slices`."""
        return as_frame(self._tables["summary"], self._kind)

    @property
    def chances(self) -> Frame:
        """Each student's chances at their listed and recommended colleges."""
        return as_frame(self._tables["chances"], self._kind)

    @property
    def risks(self) -> Frame:
        """The students whose list risks no seat, and the colleges that would lower that risk."""
        return as_frame(self._tables["risks"], self._kind)

    @property
    def displaced(self) -> Frame:
        """Where the students go whom a scenario displaces."""
        return as_frame(self._tables["displaced"], self._kind)

    @property
    def make_up(self) -> Frame | None:
        """Each group's share of each college's students, if `evaluate.slices` names any groups."""
        rows = self._tables.get("make_up")
        return as_frame(rows, self._kind) if rows else None

    @property
    def backtest(self) -> Frame | None:
        """The forecast for held-out students beside what their lists give, if any has one."""
        rows = self._tables.get("backtest")
        return as_frame(rows, self._kind) if rows else None

    def _display(self) -> tuple[str, list[str], list[list[str]]]:
        rows = as_frame(self._tables["summary"], "pyarrow").to_pylist()
        cells: dict[str, dict[str, str]] = defaultdict(dict)
        for row in rows:
            if row["slice_column"] is None and row["measure"] in MEASURES:
                cells[row["scenario"]][MEASURES[row["measure"]]] = describe(row)
        title = f"matchrank simulation of {self._draws} draws, with 90% intervals"
        lines = [[scenario, *measures.values()] for scenario, measures in cells.items()]
        return title, ["Scenario", *cells["baseline"]], lines


def describe(row: dict[str, Any]) -> str:
    """A cell of the summary: the baseline's level, or any other scenario's change."""
    is_baseline = row["scenario"] == "baseline"
    names = ("value", "low", "high") if is_baseline else ("change", "change_low", "change_high")
    if any(row[name] is None for name in names):
        return ""
    form = ("" if is_baseline else "+") + (".1f" if row["measure"] == "km" else ".1%")
    return "{} ({} to {})".format(*(format(row[name], form) for name in names))
