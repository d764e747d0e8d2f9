"""Cohorts for the benchmarks: normal features, and lists drawn from a planted W."""

from pathlib import Path

import numpy as np
import pandas as pd
from command import write_pipeline
from numpy.typing import NDArray

FEATURES = 64
LIST_LENGTH = 5
BLOCK_SCORES = 1 << 22


def profiles(side: str, values: NDArray[np.float32]) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("feature_").rename_axis(f"{side}_id").reset_index()


def write_dense(folder: Path, students: int, colleges: int, keys: dict[str, object]) -> Path:
    """Writes the tables, the students' and the lists as folders, and returns a pipeline file."""
    draws = np.random.default_rng(0)
    c, w, x = (
        draws.standard_normal((rows, FEATURES), np.float32)
        for rows in (colleges, FEATURES, students)
    )
    by_college, lists = w @ c.T / 32, []
    for block in np.array_split(x, -(-students * colleges // BLOCK_SCORES)):
        # The log of an exponential draw is Gumbel noise, so the choices follow a softmax.
        noise = draws.standard_exponential((len(block), colleges), np.float32) + 1e-30
        costs = np.log(noise) - block @ by_college
        best = np.argpartition(costs, LIST_LENGTH)[:, :LIST_LENGTH]
        lists.append(np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(), 1))
    choices = {
        "student_id": np.repeat(np.arange(students), LIST_LENGTH),
        "college_id": np.concatenate(lists).ravel(),
        "rank": np.tile(np.arange(LIST_LENGTH) + 1, students),
    }
    tables = {
        "students": profiles("student", x),
        "colleges": profiles("college", c),
        "preferences": pd.DataFrame(choices),
    }
    for name, table in tables.items():
        (folder / f"{name}.parquet").mkdir(parents=True)
        table.to_parquet(folder / f"{name}.parquet" / "0.parquet", use_dictionary=False)
    return write_pipeline(folder / "pipeline.toml", folder, {"score.matrix": False} | keys)


def repeat(folder: Path, times: int) -> None:
    """Makes a cohort of `write_dense` `times` as large, with the same students under new ids."""
    students = len(pd.read_parquet(folder / "students.parquet", columns=["student_id"]))
    for name in ("students", "preferences"):
        table = pd.read_parquet(folder / f"{name}.parquet")
        for part in range(1, times):
            copy = table.assign(student_id=table.student_id + part * students)
            copy.to_parquet(folder / f"{name}.parquet" / f"{part}.parquet", use_dictionary=False)
