"""The memory of a simulation: with a million students, and with more draws.

Each run has a baseline and one scenario. The times are those of `simulate`, and the peaks those of
the whole run.
"""

from pathlib import Path

import pandas as pd
from cohorts import FEATURES, write_dense
from command import Done, binary
from command import measure as call
from results import Results

KEYS: dict[str, object] = {
    "colleges.path": "seats.parquet",
    "colleges.capacity": "seats",
    "features.raw": True,
    "train.epochs": 1,
    "factorize.dimensions": FEATURES,
    "simulate.lists": "predicted",
}
SCENARIO = "--set=simulate.scenario=[{name='close', close=[0]}]"


def simulate(folder: Path, students: int, colleges: int, draws: list[int]) -> list[Done]:
    """Whole runs in which every list is drawn. The first one trains, and the others reuse that."""
    pipeline = write_dense(folder, students, colleges, KEYS)
    profiles = pd.read_parquet(folder / "colleges.parquet")
    profiles.assign(seats=students * 9 // (10 * colleges)).to_parquet(folder / "seats.parquet")
    flags = ("--json", "--threads=2", SCENARIO)
    return [call(binary(), "run", pipeline, *flags, f"--set=simulate.draws={x}") for x in draws]


def measure(results: Results, scratch: Path) -> None:
    _, few, many = simulate(scratch / "small", 50_000, 200, [1, 50, 500])
    for task, done in (("50 draws", few), ("500 draws", many)):
        results.add(task, "matchrank", done.stage_seconds("simulate"), done.peak_mib)
    results.at_most("peak of 500 draws over that of 50", many.peak_mib / few.peak_mib, 1.1)
    if results.wants(task := "20 draws of 1,000,000"):
        (million,) = simulate(scratch / "large", 1_000_000, 2000, [20])
        results.add(task, "matchrank", million.stage_seconds("simulate"), million.peak_mib)
        results.at_most("peak GiB of simulating a million", million.peak_mib / 1024, 2)
