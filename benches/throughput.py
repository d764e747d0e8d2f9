"""Pairs a second on a dense 64 x 64 model with 2,000 colleges: each mode beside `reference`.

usage: python benches/throughput.py
"""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from command import run, verdict, write_pipeline

FEATURES = 64
COLLEGES = 2000
LIST_LENGTH = 5
STUDENTS = 60_000
# One pair at a time is too slow for more, and its rate does not depend on the number.
REFERENCE_STUDENTS = 200
ROUNDS = 5


def write_cohort(folder: Path, students: int) -> Path:
    """Normal features, and lists drawn from a planted W with Gumbel noise."""
    draws = np.random.default_rng(0)
    x, c, w = (
        draws.standard_normal((rows, FEATURES), np.float32)
        for rows in (students, COLLEGES, FEATURES)
    )
    lists = []
    for block in np.array_split(x, 50):
        utility = block @ w @ c.T / 32 + draws.gumbel(size=(len(block), COLLEGES))
        lists.append(np.argsort(-utility)[:, :LIST_LENGTH])
    folder.mkdir()
    for side, values in (("student", x), ("college", c)):
        table = pd.DataFrame(values).add_prefix("feature_").rename_axis(f"{side}_id")
        table.reset_index().to_parquet(folder / f"{side}s.parquet")
    choices = {
        "student_id": np.repeat(np.arange(students), LIST_LENGTH),
        "college_id": np.concatenate(lists).ravel(),
        "rank": np.tile(np.arange(LIST_LENGTH) + 1, students),
    }
    pd.DataFrame(choices).to_parquet(folder / "preferences.parquet")
    settings: dict[str, object] = {
        "features.raw": True,
        "split.validation": 0,
        "split.test": 0,
        "train.epochs": 3,
        "score.matrix": False,
    }
    return write_pipeline(folder / "pipeline.toml", folder, settings)


def pairs_a_second(pipeline: Path, mode: str, threads: int) -> float:
    run(pipeline, f"--set=train.mode={mode}", f"--threads={threads}")
    history = pd.read_parquet(pipeline.parent / "out" / "latest" / "history.parquet")
    return float(history.pairs.sum() / history.seconds.sum())


def main() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        small = write_cohort(Path(scratch, "small"), REFERENCE_STUDENTS)
        large = write_cohort(Path(scratch, "large"), STUDENTS)
        cases = [("reference", 1), ("hogwild", 1), ("hogwild", 2), ("deterministic", 2)]
        # In turns, so that a slow spell of the machine falls on every case alike.
        rounds = [
            [pairs_a_second(small if mode == "reference" else large, mode, n) for mode, n in cases]
            for _ in range(ROUNDS)
        ]
    rates = [statistics.median(rates) for rates in zip(*rounds, strict=True)]
    for (mode, threads), rate in zip(cases, rates, strict=True):
        print(f"{mode}, {threads} thread(s): {rate / 1e6:,.1f} M pairs a second")
    faster = verdict("hogwild over reference, one thread each", rates[1] / rates[0], 100)
    return verdict("two threads over one", rates[2] / rates[1], 1.7) and faster


if __name__ == "__main__":
    sys.exit(not main())
