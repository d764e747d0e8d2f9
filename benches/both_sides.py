"""`[mutual]` on 200,000 students by 20,000 colleges: its memory, and an iteration's time."""

from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import FEATURES, profiles
from command import run, score_alone, write_pipeline
from numpy.typing import NDArray
from results import Results

STUDENTS, COLLEGES, LISTED, SEEN = 200_000, 20_000, 10, 500


def write_side(folder: Path, ours: NDArray[np.float32], theirs: NDArray[np.float32]) -> Path:
    """Each chooses by a planted model among a sample of the other side, which is quick to draw."""
    draws = np.random.default_rng(len(ours))
    tastes, lists = ours @ draws.standard_normal((FEATURES, FEATURES), np.float32) / 32, []
    for block in np.array_split(tastes, len(ours) // 20):
        seen = draws.choice(len(theirs), SEEN, replace=False)
        utility = block @ theirs[seen].T + draws.gumbel(size=(len(block), SEEN))
        lists.append(seen[np.argsort(-utility)[:, :LISTED]])
    students, ranks = np.indices((len(ours), LISTED)).reshape(2, -1)
    choices = {"student_id": students, "college_id": np.concatenate(lists).ravel(), "rank": ranks}
    folder.mkdir()
    pd.DataFrame(choices).to_parquet(folder / "preferences.parquet")
    profiles("student", ours).to_parquet(folder / "students.parquet")
    profiles("college", theirs).to_parquet(folder / "colleges.parquet")
    keys = {"score.matrix": False, "features.raw": True, "train.epochs": 1}
    return write_pipeline(folder / "pipeline.toml", folder, {**keys, "factorize.dimensions": 64})


def measure(results: Results, scratch: Path) -> None:
    draws = np.random.default_rng(0)
    x, c = (draws.standard_normal((rows, FEATURES), np.float32) for rows in (STUDENTS, COLLEGES))
    other = run(write_side(scratch / "colleges", c, x))
    own = run(write_side(scratch / "students", x, c), "--set=mutual.other=../colleges/out/latest")
    scoring = sum(score_alone(scratch / x / "pipeline.toml") for x in ("students", "colleges"))
    stage, iterations = own.stage_seconds("mutual"), own.manifest["mutual"]["iterations"]
    results.add("score both runs", "matchrank", scoring, other.peak_mib, "the swapped run's peak")
    results.add("mutual", "matchrank", stage, own.peak_mib, f"{iterations} iterations")
    results.at_most("peak GiB of a whole run with [mutual]", own.peak_mib / 1024, 1)
    # The stage's other passes are counted in, so an iteration takes less than this.
    results.at_most("the stage for each iteration, over scoring", stage / iterations / scoring, 2)
