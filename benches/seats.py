"""The `assign` stage, files and all, beside the package `matching` on lists that are in memory."""

import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
from command import TODAY, run
from command import measure as call
from matching_peer import orders, published, solve
from results import Results

STUDENTS = 20_000


def measure(results: Results, scratch: Path) -> None:
    # One build draws the cohort in every pass, so that both get the same one.
    call(TODAY, "synth", scratch, f"--students={STUDENTS}", "--colleges=100")
    priorities = pd.read_parquet(scratch / "preferences.parquet").drop(columns="rank")
    priorities["score"] = np.random.default_rng(0).integers(100, size=len(priorities))
    priorities.to_parquet(scratch / "priorities.parquet")
    flags = ("--set=assign.priorities=priorities.parquet", "--set=train.epochs=1")
    ours = statistics.median(
        run(scratch / "pipeline.toml", *flags).stage_seconds("assign") for _ in range(5)
    )
    task = f"assign {STUDENTS:,} students"
    results.add(task, "matchrank", ours)
    if not results.is_first:
        return

    latest = scratch / "out" / "latest"
    lists, colleges = orders(latest, priorities), pd.read_parquet(scratch / "colleges.parquet")
    start = time.perf_counter()
    seats = solve(lists, colleges)
    theirs = time.perf_counter() - start
    results.require(seats == published(latest), "the two assignments differ")
    results.show(task, "matching", theirs)
    results.at_least("matching over the assign stage", theirs / ours, 100)
