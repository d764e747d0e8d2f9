"""A seeded log of ten million events: its peak memory, and its time over that of a tenth.

The log has 26 weeks and 50,000 colleges, and a student has 20 views, applications and dismissals on
average. The colleges form 200 clusters, and four fifths of a student's events fall in two of them.
A college's appeal follows Zipf's law, and fades after its launch. The settings are the defaults,
with no score matrix.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import stated
from command import run, write_pipeline
from numpy.typing import NDArray
from results import Results

STUDENTS, COLLEGES, EVENTS_EACH = 500_000, 50_000, 20
START, WEEKS, WEEK_SECONDS = np.datetime64("2026-01-05", "s"), 26, 7 * 24 * 3600
CLUSTERS, CLUSTERS_A_FIELD, REGIONS = 200, 5, 20
# This share of the events is in one of a student's two clusters, and the rest are anywhere.
BY_TASTE = 0.8
# A college's appeal falls to half in this many weeks after its launch, but never below a tenth.
HALF_LIFE_WEEKS, LASTING_APPEAL = 3, 0.1
LEVELS, KIND_SHARES = {"view": 1, "apply": 3, "dismiss": 0}, (0.8, 0.12, 0.08)
STAGES = ("ingest", "pairs", "train", "factorize", "refit", "score", "evaluate")


def labels(prefix: str, codes: NDArray[np.int64]) -> pd.Series:
    return f"{prefix} " + pd.Series(codes).astype(str)


def draw_colleges(count: int) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """Their table, in which each cluster is a run of rows, and their appeal in each week."""
    draws = np.random.default_rng(0)
    table = {
        "college_id": np.arange(count),
        "field": labels("field", np.arange(count) // (count // CLUSTERS) // CLUSTERS_A_FIELD),
        "region": labels("region", draws.integers(REGIONS, size=count)),
        "fee": draws.lognormal(8, 0.5, count).round(),
    }
    # Half of the colleges are launched before the log begins.
    age = np.arange(WEEKS)[:, None] - draws.integers(-WEEKS, WEEKS, count)
    trend = (age >= 0) * np.maximum(0.5 ** (age / HALF_LIFE_WEEKS), LASTING_APPEAL)
    return pd.DataFrame(table), trend / (draws.permutation(count) + 10)


def draw_students(count: int) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """Their table, whose `field` is that of the first of each student's two clusters."""
    draws = np.random.default_rng(1)
    tastes = draws.integers(CLUSTERS, size=(count, 2))
    table = {
        "student_id": np.arange(count),
        "field": labels("field", tastes[:, 0] // CLUSTERS_A_FIELD),
        "region": labels("region", draws.integers(REGIONS, size=count)),
        "age": draws.integers(17, 60, count),
    }
    return pd.DataFrame(table), tastes


def draw_weeks(tastes: NDArray[np.int64], appeal: NDArray[np.float64]) -> Iterator[pd.DataFrame]:
    """Each week's events. Some students are far more active than others."""
    draws = np.random.default_rng(2)
    activity = draws.lognormal(size=len(tastes))
    sizes = draws.multinomial(len(tastes) * EVENTS_EACH, [1 / WEEKS] * WEEKS)
    for week, size in enumerate(sizes):
        students = draws.choice(len(tastes), size, p=activity / activity.sum())
        clusters = tastes[students, draws.integers(2, size=size)]
        # Each college has a stretch of a line, as long as its appeal, and each event is a point.
        starts = np.r_[0, appeal[week].cumsum()]
        bounds, by_taste = starts[:: appeal.shape[1] // CLUSTERS], draws.random(size) < BY_TASTE
        low = np.where(by_taste, bounds[clusters], 0)
        high = np.where(by_taste, bounds[clusters + 1], bounds[-1])
        events = {
            "student_id": students,
            "college_id": np.searchsorted(starts[:-1], draws.uniform(low, high), "right") - 1,
            "time": START + week * WEEK_SECONDS + np.sort(draws.integers(WEEK_SECONDS, size=size)),
            "kind": pd.Categorical.from_codes(draws.choice(3, size, p=KIND_SHARES), list(LEVELS)),
        }
        yield pd.DataFrame(events)


def write_log(folder: Path, students: int, colleges: int) -> Path:
    """Writes the tables, the events as a file for each week, and returns a pipeline file."""
    assert colleges % CLUSTERS == 0, "the clusters must be of one size"
    (folder / "preferences.parquet").mkdir(parents=True)
    table, appeal = draw_colleges(colleges)
    table.to_parquet(folder / "colleges.parquet", index=False)
    table, tastes = draw_students(students)
    table.to_parquet(folder / "students.parquet", index=False)
    for week, events in enumerate(draw_weeks(tastes, appeal)):
        events.to_parquet(folder / "preferences.parquet" / f"{week:02}.parquet", index=False)
    keys = {"preferences.time": "time", "preferences.kind": "kind", "score.matrix": False}
    levels = {f"preferences.levels.{kind}": level for kind, level in LEVELS.items()}
    return write_pipeline(folder / "pipeline.toml", folder, keys | levels)


def measure(results: Results, scratch: Path) -> None:
    runs = []
    for students in (STUDENTS // 10, STUDENTS):
        done = run(write_log(scratch / str(students), students, COLLEGES))
        stages = ", ".join(f"{name} {done.stage_seconds(name):.1f}" for name in STAGES)
        figures, horizon = done.manifest["validation"], done.manifest["cohort"]["log"]["horizon"]
        quality = f"{figures['ndcg']:.4f}, and trend {figures['popularity']:.4f}"
        task, note = f"{students * EVENTS_EACH:,} events", f"{stages}; {horizon}; {quality}"
        results.show(task, "matchrank", done.seconds, done.peak_mib, note)
        runs.append(done)
    tenth, whole = runs
    results.hold_to_target(stated.LOG_PEAK, whole.peak_mib / 1024)
    results.hold_to_target(stated.LOG_GROWTH, whole.seconds / tenth.seconds)
