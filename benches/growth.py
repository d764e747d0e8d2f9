"""Work that must grow slowly: the factors of a wide W, and many colleges of which few are open."""

from pathlib import Path

import numpy as np
import pandas as pd
import stated
from cohorts import profiles
from command import median, run, write_pipeline
from numpy.typing import NDArray
from results import Results

WIDE, WIDE_STUDENTS, WIDE_COLLEGES = 4000, 20_000, 1000
OPEN, STUDENTS, FEATURES, RANK, LISTED = 20, 200_000, 16, 8, 5


def write_tables(folder: Path, tables: dict[str, pd.DataFrame], keys: dict[str, object]) -> Path:
    folder.mkdir()
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", use_dictionary=False)
    return write_pipeline(folder / "pipeline.toml", folder, {"score.matrix": False} | keys)


def long_form(colleges: NDArray[np.int64]) -> pd.DataFrame:
    students, ranks = np.indices(colleges.shape).reshape(2, -1)
    return pd.DataFrame({"student_id": students, "college_id": colleges.ravel(), "rank": ranks})


def write_wide(folder: Path) -> Path:
    """Each side's features are a few factors under noise, as embeddings are."""
    draws = np.random.default_rng(0)
    x, c = (draws.standard_normal((n, RANK), np.float32) for n in (WIDE_STUDENTS, WIDE_COLLEGES))
    lists = np.argsort(-x @ c.T / 2 - draws.gumbel(size=(len(x), len(c))))[:, :LISTED]
    tables = {"preferences": long_form(lists)}
    for side, factors in (("student", x), ("college", c)):
        signal = (factors @ draws.standard_normal((RANK, WIDE), np.float32) / 8).astype(np.float32)
        tables[f"{side}s"] = profiles(
            side, signal + draws.standard_normal(signal.shape, np.float32)
        )
    return write_tables(folder, tables, {"features.raw": True, "train.epochs": 2})


def write_restricted(folder: Path, colleges: int) -> Path:
    draws = np.random.default_rng(0)
    x, c = (draws.standard_normal((n, FEATURES), np.float32) for n in (STUDENTS, colleges))
    # One from each twentieth of the colleges, so that none is drawn twice.
    opened = draws.integers(colleges // OPEN, size=(STUDENTS, OPEN)) * OPEN + np.arange(OPEN)
    utility = np.einsum("if,ijf->ij", x, c[opened]) / 3 + draws.gumbel(size=opened.shape)
    tables = {
        "students": profiles("student", x),
        "colleges": profiles("college", c),
        "preferences": long_form(np.take_along_axis(opened, np.argsort(-utility)[:, :LISTED], 1)),
        "open": long_form(opened).drop(columns="rank"),
    }
    keys = {"eligibility.table": "open.parquet", "train.loss": "plackett-luce", "train.epochs": 4}
    return write_tables(folder, tables, keys)


def measure(results: Results, scratch: Path) -> None:
    done = run(write_wide(scratch / "wide"))
    epochs = pd.read_parquet(scratch / "wide/out/latest/history.parquet")
    seconds, ndcg = done.stage_seconds("factorize"), done.manifest["validation"]["ndcg"]
    note = f"{done.manifest['factors']['dimensions']} dimensions, {ndcg:.4f}"
    results.add(f"factorize {WIDE} x {WIDE}", "matchrank", seconds, done.peak_mib, note)
    results.at_most("that over two epochs", seconds / epochs.seconds.sum(), 1)
    kept = ndcg / epochs.validation_ndcg.max()
    results.hold(stated.FACTORS, kept)
    results.at_least("its NDCG@10 over the whole W's", kept, 0.998)

    times = []
    for colleges in (500, 5000):
        pipeline = write_restricted(scratch / str(colleges), colleges)
        done = median([run(pipeline) for _ in range(3)])
        note = f"{done.manifest['validation']['ndcg']:.4f}"
        results.add(f"{OPEN} open of {colleges}", "matchrank", done.seconds, done.peak_mib, note)
        times.append(done.seconds)
    results.at_most("5,000 colleges over 500", times[1] / times[0], 1.5)
