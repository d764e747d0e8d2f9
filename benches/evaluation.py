"""`evaluate` on top-10 lists beside trec_eval and ranx, from Parquet files to five metrics."""

import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytrec_eval
import ranx
from command import binary, write_pipeline
from command import measure as call
from results import Results

STUDENTS = 1_000_000
COLLEGES = 2000
TOP = 10
LIST_LENGTH = 5
METRICS = ("ndcg", "map", "recall", "precision", "mrr")


def write_cohort(folder: Path, students: int) -> None:
    """Each list and each top 10 is drawn from the same 20 colleges, so that they overlap."""
    draws = np.random.default_rng(0)
    near = (draws.integers(COLLEGES, size=(students, 1)) + 37 * np.arange(20)) % COLLEGES

    def table(length: int, column: str, values: Any) -> pd.DataFrame:
        chosen = draws.permuted(near, axis=1)[:, :length]
        ids = np.repeat(np.arange(students), length)
        return pd.DataFrame({"student_id": ids, "college_id": chosen.ravel(), column: values})

    ranks = np.tile(np.arange(LIST_LENGTH) + 1, students)
    scores = (TOP - np.arange(TOP) + draws.random((students, 1))).astype(np.float32)
    table(LIST_LENGTH, "rank", ranks).to_parquet(folder / "preferences.parquet")
    table(TOP, "score", scores.ravel()).to_parquet(folder / "top.parquet")
    pd.DataFrame({"student_id": np.arange(students)}).to_parquet(folder / "students.parquet")
    pd.DataFrame({"college_id": np.arange(COLLEGES)}).to_parquet(folder / "colleges.parquet")


def nested(table: pd.DataFrame, values: Any) -> dict[str, dict[str, Any]]:
    """The form that both peers take, built without a pandas group or a string a row."""
    ids = table.student_id.to_numpy()
    starts = np.flatnonzero(np.diff(ids, prepend=-1))
    names = np.array([str(college) for college in range(COLLEGES)], object)
    colleges, values = names[table.college_id.to_numpy()].tolist(), values.tolist()
    spans = zip(
        ids[starts].tolist(), starts.tolist(), [*starts[1:].tolist(), len(ids)], strict=True
    )
    return {str(x): dict(zip(colleges[a:b], values[a:b], strict=True)) for x, a, b in spans}


def read(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    lists, top = (pd.read_parquet(folder / f"{name}.parquet") for name in ("preferences", "top"))
    return nested(lists, 11 - lists["rank"]), nested(top, top.score)


def by_trec_eval(folder: Path) -> list[float]:
    lists, top = read(folder)
    names = ("ndcg_cut_10", "map_cut_10", "recall_10", "P_10", "recip_rank")
    each = pytrec_eval.RelevanceEvaluator(lists, set(names)).evaluate(top).values()
    return [sum(student[name] for student in each) / len(each) for name in names]


def by_ranx(folder: Path) -> list[float]:
    lists, top = read(folder)
    names = [f"{metric}@10" for metric in METRICS]
    found = ranx.evaluate(
        ranx.Qrels(lists), ranx.Run(top), names, threads=2, save_results_in_run=False
    )
    return [found[name] for name in names]


def by_matchrank(folder: Path) -> list[float]:
    keys: dict[str, object] = {"split.validation": 0, "split.test": 0, "evaluate.cutoffs": [10]}
    pipeline = write_pipeline(folder / "pipeline.toml", folder, keys)
    output = folder / "metrics.parquet"
    call(binary(), "evaluate", pipeline, folder / "top.parquet", "--output", output, "--threads=2")
    rows = pd.read_parquet(output).query("model == 'top' and slice_column.isna()")
    return list(rows.set_index("metric").value[list(METRICS)])


def measure(results: Results, scratch: Path) -> None:
    tools = [(by_matchrank, 5)]
    if results.is_first:
        tools += [(by_trec_eval, 1), (by_ranx, 1)]
        # ranx compiles its functions on their first call, which is not counted.
        write_cohort(scratch, 100)
        by_ranx(scratch)
    write_cohort(scratch, STUDENTS)
    seconds, metrics = {}, []
    for tool, rounds in tools:
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            metrics.append(tool(scratch))
            times.append(time.perf_counter() - start)
        seconds[tool] = statistics.median(times)
        record = results.add if tool is by_matchrank else results.show
        record(
            "evaluate 1,000,000 top tens",
            tool.__name__[3:],
            seconds[tool],
            note=f"{metrics[-1][0]:.6f}",
        )
    if not results.is_first:
        return
    np.testing.assert_allclose(metrics, [metrics[0]] * len(metrics), atol=1e-6)
    ratio = min(seconds[by_trec_eval], seconds[by_ranx]) / seconds[by_matchrank]
    results.at_least("the faster of trec_eval and ranx over evaluate", ratio, 10)
