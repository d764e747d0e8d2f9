"""Seats under real rules: the time of two reserves, and next year's cut-offs.

Three seeded markets have 6,000 students a year and 100 colleges. Each year a college's appeal
drifts by 10%, a fifth of the colleges change their seats by up to a quarter, and the cohort's size
and scores vary a little. The last year is forecast from its students' profiles. Where half of the
colleges are hidden, the others' published cut-offs are given.

The stage `assign` is timed on 1,000,000 lists of five and 2,000 colleges, with its check and its
tables.
"""

import json
import math
import statistics
from pathlib import Path

import numpy as np
import pandas as pd
import stated
from command import binary, run
from command import measure as call
from exam_market import ExamMarket, judged
from results import Results

STUDENTS, COLLEGES, SEEDS = 1_000_000, 2000, range(10, 13)
RESERVES = "[{students = 'first', share = 0.3}, {students = 'second', share = 0.1}]"
MARKETS = {
    "Two known years": ExamMarket(),
    "The same, with half of the colleges hidden": ExamMarket(hides_half=True),
    "One known year, and a drift of 20%": ExamMarket(years=2, drift=0.2),
}
PIPELINE = """
output = "out"
students.path = "students.parquet"
colleges = { path = "colleges.parquet", capacity = "seats" }
preferences = { path = "preferences.parquet", choices = "choice_*" }
assign.priority_by = ["exam"]
"""


def write_market(folder: Path) -> None:
    random = np.random.default_rng(0)
    groups = {"first": random.random(STUDENTS) < 0.3, "second": random.random(STUDENTS) < 0.1}
    ids = {"student_id": np.arange(STUDENTS)}
    pd.DataFrame(ids | groups | {"exam": random.integers(1000, size=STUDENTS)}).to_parquet(
        folder / "students.parquet"
    )
    seats = {"college_id": np.arange(COLLEGES), "seats": STUDENTS * 9 // (10 * COLLEGES)}
    pd.DataFrame(seats).to_parquet(folder / "colleges.parquet")
    # Each list starts at a college that is the likelier the lower its id, and goes on from there.
    steps = random.integers(1, 40, (STUDENTS, 5)).cumsum(axis=1)
    lists = ((COLLEGES * random.random((STUDENTS, 1)) ** 2).astype(int) + steps) % COLLEGES
    choices = {f"choice_{at + 1}": lists[:, at] for at in range(5)}
    pd.DataFrame(ids | choices).to_parquet(folder / "preferences.parquet")
    (folder / "pipeline.toml").write_text(PIPELINE)


def assign_seconds(folder: Path, *flags: str) -> float:
    """The median time of the stage, over three lotteries."""

    def once(seed: int) -> float:
        call(
            binary(),
            "assign",
            folder / "pipeline.toml",
            f"--set=assign.seed={seed}",
            "--threads=2",
            *flags,
        )
        stages = json.loads((folder / "out/latest/manifest.json").read_text())["stages"]
        return float(next(stage["seconds"] for stage in stages if stage["name"] == "assign"))

    return statistics.median(map(once, range(3)))


def measure(results: Results, scratch: Path) -> None:
    write_market(scratch)
    plain, reserved = (
        assign_seconds(scratch),
        assign_seconds(scratch, f"--set=assign.reserve={RESERVES}"),
    )
    results.show("seats for a million", "deferred acceptance", plain)
    results.show("seats for a million", "with two reserves", reserved)
    results.hold_to_target(stated.RESERVES, reserved / plain)
    for name, market in MARKETS.items():
        parts = []
        for seed in SEEDS:
            truth = market.write(scratch, seed)
            run(scratch / "pipeline.toml", "--set=gate=false")
            parts.append(judged(scratch / "out/latest", truth))
        error, last, holds = pd.concat(parts).mean()
        results.show(
            name,
            "matchrank",
            math.nan,
            note=f"error {error:.2f}, last year's {last:.2f}, held {holds:.2f}",
        )
        if market.years > 2:
            results.require(error < last, f"{name}: the cut-offs are no better than last year's")
        results.require(
            holds >= 0.8 if market.years == 2 else 0.83 <= holds <= 0.97,
            f"{name}: {holds:.0%} of the intervals hold",
        )
