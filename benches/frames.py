"""The Python module: a fit from frames beside the command, and one student beside LightGBM.

The last release's module is not built, so each time is held to its stated ratio to a peer's.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import stated
from command import run, write_pipeline
from results import Results
from yardstick import load, roles

import matchrank

STUDENTS, FITS = 300, 5
TABLES = ("students", "colleges", "preferences")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@cache
def lightgbm_seconds(cohort: Path, yardstick: Path) -> float:
    """Of `predict` alone, at its best threads, for the fit that wins on the validation students."""
    sys.path.append(str(yardstick))
    peers = load(yardstick, "peers")
    data, scorer, models = peers.Cohort.load(cohort), peers.over_all_colleges, []

    def keep(cohort: object, predict: Callable[..., object]) -> object:
        models.append(predict)
        return scorer(cohort, predict)

    vars(peers)["over_all_colleges"] = keep
    rows, colleges = data.rows("validation"), np.arange(len(data.colleges))
    ndcgs = [data.ndcg(fit[2](rows), rows).mean() for fit in peers.lightgbm(data)]
    predict = models[int(np.argmax(ndcgs))]
    frames = [peers.pair_table(data, np.full(len(colleges), x), colleges) for x in rows[:STUDENTS]]
    # A matrix of codes spares it the conversion of a frame.
    matrices = [
        x.apply(lambda y: y.cat.codes if y.dtype == "category" else y).to_numpy(np.float64)
        for x in frames
    ]
    return min(
        statistics.median(seconds(partial(predict, x, num_threads=threads)) for x in matrices)
        for threads in (1, 2)
    )


def measure(results: Results, scratch: Path, cohorts: Path, yardstick: Path) -> None:
    cohort = cohorts / "lithuania"
    # Both then train for the same epochs, and the command writes no more than it must.
    keys = roles(cohort) | {"train.mode": "deterministic", "score.matrix": False}
    pipeline = write_pipeline(scratch / "pipeline.toml", cohort, keys)
    students, colleges, lists = (pd.read_parquet(cohort / f"{x}.parquet") for x in TABLES)
    fit = partial(matchrank.fit, students, colleges, lists, keys, threads=2, progress=False)
    times = [(seconds(fit), run(pipeline).seconds) for _ in range(FITS)]
    ours, commands = map(statistics.median, zip(*times, strict=True))
    results.show("fit and measure lithuania", "matchrank, from pandas", ours)
    results.show("fit and measure lithuania", "matchrank, the command", commands)
    results.hold(stated.FRAMES_FIT, ours / commands)
    results.at_most("a fit from frames over the command's", ours / commands, 1)

    theirs, students = lightgbm_seconds(cohort, yardstick), students.head(STUDENTS)
    results.show("one student's scores", "lightgbm", theirs)
    model = matchrank.fit(cohort / "students.parquet", pa.table(colleges), lists, keys)
    rows = [students[at : at + 1] for at in range(STUDENTS)]
    forms = {
        "a dict": students.to_dict("records"),
        "a pyarrow table": [pa.table(row) for row in rows],
        "a polars frame": [pl.from_pandas(row) for row in rows],
        "a pandas frame": rows,
    }
    for name, each in forms.items():
        ours = statistics.median(seconds(partial(model.recommend, x)) for x in each)
        results.show("one student's top 10", f"matchrank, {name}", ours)
        results.hold(stated.RECOMMEND[name], ours / theirs)
        results.at_most(f"recommending for {name}, over LightGBM's predict", ours / theirs, 0.1)
