"""A second run on unchanged input, warm starts on a growing cohort, and Hogwild on 16 threads."""

import statistics
from pathlib import Path

import pandas as pd
import stated
from command import Done, binary, run, write_pipeline
from command import measure as call
from results import Results
from yardstick import roles

NIGHTS = 30
GROWTH = 1.02
SEEDS = range(5)
RATED = "--until=factorize"


def ndcg(done: Done) -> float:
    return float(done.manifest["validation"]["ndcg"])


def grow(results: Results, scratch: Path, cohort: Path) -> None:
    tables = {
        x: pd.read_parquet(cohort / f"{x}.parquet") for x in ("students", "preferences", "colleges")
    }
    arrivals = tables["students"].student_id.sample(frac=1, random_state=0)
    keys = roles(cohort) | {"score.matrix": False}
    pipeline = write_pipeline(scratch / "growing.toml", scratch, keys | {"output": "growing"})
    for night in range(NIGHTS + 1):
        here = arrivals.head(round(len(arrivals) * GROWTH ** (night - NIGHTS)))
        for name, table in tables.items():
            rows = table[table.student_id.isin(here)] if "student_id" in table else table
            rows.to_parquet(scratch / f"{name}.parquet")
        warm = run(
            pipeline, *(["--set=train.warm_start=true", "--set=train.epochs=1"] if night else [])
        )
        if night in (1, NIGHTS):
            cold = run(pipeline, "--set=output=cold", RATED)
            ratio = ndcg(warm) / ndcg(cold)
            results.hold(stated.FIRST_NIGHT if night == 1 else stated.LAST_NIGHT, ratio)
            results.at_least(f"night {night} of one warm epoch, over a cold run", ratio, 0.98)


def measure(results: Results, scratch: Path, cohorts: Path, _: Path) -> None:
    cohort = cohorts / "lithuania"
    pipeline = write_pipeline(scratch / "pipeline.toml", cohort, roles(cohort) | {"gate": {}})
    first, second = (call(binary(), "run", pipeline, "--threads=2") for _ in range(2))
    results.add("a first run", "matchrank", first.seconds, first.peak_mib)
    results.add("a second run, on unchanged input", "matchrank", second.seconds, second.peak_mib)
    results.at_least("a first run over a second", first.seconds / second.seconds, 10)
    if results.is_baseline:
        return
    one, sixteen = (
        statistics.mean(ndcg(run(pipeline, f"--set=seed={x}", RATED, threads=n)) for x in SEEDS)
        for n in (1, 16)
    )
    results.hold(stated.HOGWILD, sixteen / one)
    results.at_least("validation NDCG@10 on 16 threads, over one", sixteen / one, 0.99)
    grow(results, scratch, cohort)
