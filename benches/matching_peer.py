"""The package `matching` on a run's own lists and lottery, so that ties are broken the same way."""

import sys
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from matching.games import HospitalResident


def orders(run: Path, priorities: pd.DataFrame) -> list[dict[str, list[str]]]:
    """Each student's colleges, and each college's applicants, best first."""
    lottery = pd.read_parquet(run / "assignment.parquet", columns=["student_id", "lottery"])
    rows = pd.read_parquet(run / "assignment_lists").merge(lottery).merge(priorities, how="left")
    rows = rows.astype({"student_id": str, "college_id": str})
    by_student = rows.sort_values("position").groupby("student_id").college_id
    by_college = (
        rows.sort_values(["score", "lottery"], ascending=[False, True])
        .groupby("college_id")
        .student_id
    )
    return [groups.agg(list).to_dict() for groups in (by_student, by_college)]


def solve(lists: list[dict[str, list[str]]], colleges: pd.DataFrame) -> dict[str, str]:
    # It copies its players, who refer to each other, by recursion.
    sys.setrecursionlimit(1_000_000)
    capacities = dict(zip(colleges.college_id.astype(str), colleges.capacity, strict=True))
    with warnings.catch_warnings(action="ignore"):
        game = HospitalResident.create_from_dictionaries(*lists, capacities)
        seats: Any = game.solve(optimal="resident")
    return {
        student.name: college.name for college, students in seats.items() for student in students
    }


def published(run: Path) -> dict[str, str]:
    seats = pd.read_parquet(run / "assignment.parquet", dtype_backend="pyarrow").dropna()
    return dict(zip(seats.student_id.astype(str), seats.college_id.astype(str), strict=True))
