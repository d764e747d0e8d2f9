"""A seeded market of several years, whose seats go by an exam and whose cut-offs are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

FIELDS, CHOICES = 5, 5
PIPELINE = """
output = "out"
period = "year"
students.path = "students.parquet"
preferences.path = "preferences.parquet"
colleges = {{ path = "colleges.parquet", capacity = "seats"{published} }}
assign.priority_by = ["exam"]
score.matrix = false
[simulate]
"""


@dataclass(frozen=True)
class ExamMarket:
    """Each year the colleges' appeal drifts, some change their seats, and the exam varies."""

    years: int = 3
    drift: float = 0.1
    # Half of the colleges give out seats, but are left out of the tables.
    hides_half: bool = False
    students: int = 6000
    colleges: int = 100

    def write(self, folder: Path, seed: int) -> pd.DataFrame:
        """Writes the tables, with no lists in the last year. Returns the cut-offs by year."""
        random, ids = np.random.default_rng(seed), np.arange(self.colleges)
        appeal, prestige = random.normal(0, 0.5, len(ids)), random.normal(0, 0.3, len(ids))
        seats = random.uniform(0.3, 0.9, len(ids)) * self.students / len(ids)
        years = []
        for year in range(self.years):
            appeal = appeal + random.normal(0, self.drift, len(ids))
            seats = seats * np.where(
                random.random(len(ids)) < 0.2, random.uniform(0.8, 1.25, len(ids)), 1
            )
            count = int(self.students * random.uniform(0.97, 1.03))
            ability, fields = random.normal(size=count), random.integers(FIELDS, size=count)
            utility = appeal + 2 * (fields[:, None] == ids % FIELDS) + np.outer(ability, prestige)
            lists = np.argsort(-utility - random.gumbel(size=utility.shape), axis=1)[:, :CHOICES]
            exams = 60 + 15 * ability + random.normal(0, 0.5)
            students = pd.DataFrame({"student_id": np.arange(count), "exam": exams})
            colleges = pd.DataFrame({"college_id": ids, "seats": seats.round()})
            choices = pd.DataFrame(lists).stack().rename_axis(["student_id", "rank"])
            frames = (
                students.assign(field=[f"field {x}" for x in fields]),
                colleges.assign(
                    field=[f"field {x % FIELDS}" for x in ids],
                    published=cutoffs(exams, lists, seats.round()),
                ),
                choices.rename("college_id").reset_index().assign(rank=lambda x: x["rank"] + 1),
            )
            years.append([frame.assign(year=year) for frame in frames])
        students, colleges, choices = (pd.concat(parts) for parts in zip(*years, strict=True))
        shown = ids[: len(ids) // 2] if self.hides_half else ids
        colleges, last = colleges[colleges.college_id.isin(shown)], self.years - 1
        truth = colleges.pivot(index="college_id", columns="year", values="published")
        colleges = colleges.assign(published=colleges.published.where(colleges.year < last))
        colleges = colleges if self.hides_half else colleges.drop(columns="published")
        students.to_parquet(folder / "students.parquet", index=False)
        colleges.to_parquet(folder / "colleges.parquet", index=False)
        choices = choices[choices.college_id.isin(shown) & (choices.year < last)]
        choices.to_parquet(folder / "preferences.parquet", index=False)
        published = ', cutoff = "published"' if self.hides_half else ""
        (folder / "pipeline.toml").write_text(PIPELINE.format(published=published))
        return truth


def cutoffs(exams: np.ndarray, lists: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """The last score that each college admits, or NaN if it does not fill."""
    left, last = seats.copy(), np.full(len(seats), np.nan)
    for student in np.argsort(-exams):
        if (college := next((x for x in lists[student] if left[x]), None)) is not None:
            left[college] -= 1
            last[college] = np.nan if left[college] else exams[student]
    return last


def judged(run: Path, truth: pd.DataFrame) -> pd.DataFrame:
    """Each college's error, that of last year's cut-off, and whether its interval holds."""
    rows = pd.read_parquet(run / "simulation/colleges.parquet").query("measure == 'cutoff'")
    now, before = truth.iloc[:, -1], truth.iloc[:, -2]
    rows = rows.set_index("college_id")[now.notna() & before.notna()]
    figures = {
        "error": (rows.value - now).abs(),
        "last": (before - now).abs(),
        "holds": (rows.low <= now[rows.index]) & (now[rows.index] <= rows.high),
    }
    return pd.DataFrame(figures).loc[rows.index]
