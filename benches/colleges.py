"""25,000 colleges, each with weights of its own: sampled, beside the exact sum and beside 2,000."""

from pathlib import Path

import pandas as pd
import stated
from cohorts import write_dense
from command import run
from results import Results

STUDENTS = 40_000
KEYS: dict[str, object] = {"split.validation": 0.25, "split.test": 0, "train.epochs": 4}


def fit(results: Results, pipeline: Path, task: str, *flags: str) -> tuple[float, float]:
    """The seconds of an epoch, and the best validation NDCG@10."""
    done = run(pipeline, "--until=train", *flags)
    history = pd.read_parquet(
        pipeline.parent / "out" / "cache" / done.manifest["cache"][-1] / "history.parquet"
    )
    seconds, ndcg = history.seconds.median(), history.validation_ndcg.max()
    results.add(f"epoch, {task}", "matchrank", seconds, done.peak_mib, f"{ndcg:.4f}")
    return seconds, ndcg


def measure(results: Results, scratch: Path) -> None:
    few, many = (write_dense(scratch / str(x), STUDENTS, x, KEYS) for x in (2000, 25_000))
    seconds, ndcg = fit(results, few, "2,000 colleges")
    sampled = fit(results, many, "25,000 colleges, sampled")
    exact = fit(results, many, "25,000 colleges, exact", "--set=train.sampled_colleges=25000")
    results.hold(stated.FEW_COLLEGES, ndcg)
    results.hold(stated.SAMPLED_COLLEGES, sampled[1])
    results.hold(stated.EXACT_COLLEGES, exact[1])
    results.at_most("an epoch of 25,000 colleges over one of 2,000", sampled[0] / seconds, 4)
    results.at_least("sampled NDCG@10 over the exact sum's", sampled[1] / exact[1], 0.98)
