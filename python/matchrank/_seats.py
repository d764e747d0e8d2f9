"""Gives out seats from stated lists."""

from . import _native
from ._progress import Call
from ._results import Results
from ._settings import Settings, native, required
from ._tables import Table, kind_of


def assign(
    students: Table,
    colleges: Table,
    preferences: Table,
    settings: Settings | None = None,
    *,
    threads: int | None = None,
) -> Results:
    """Gives out the seats from the stated lists, in memory and with no model.

    `settings` holds the rules, such as `{"assign": {"priority_by": ["sibling", "distance"]}}`. The
    seats are in `colleges.capacity`, or else in the column `capacity`. The result has the tables
    `assignment`, `assignment_lists`, `cutoffs` and `refusals`.
    """
    tables = required(students=students, colleges=colleges, preferences=preferences)
    with Call(threads) as worker:
        results = _native.assign(worker, native(settings, **tables))
    return Results(results, kind_of(students, colleges, preferences))
