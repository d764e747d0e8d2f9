"""Every kind of frame gives the command's scores. `.ci/packages` also runs this file by itself."""

import subprocess
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import matchrank

DATA = next(x / "data" for x in Path(__file__).resolve().parents if (x / "data").is_dir())
PATHS = {x: str(DATA / f"{x}.parquet") for x in ("students", "colleges", "preferences")}
SETTINGS = {"colleges": {"label": "name"}, "train": {"mode": "deterministic"}}
READERS = {
    "pandas": (pd.read_parquet, pd.DataFrame),
    "polars": (pl.read_parquet, pl.DataFrame),
    "pyarrow": (pq.read_table, pa.Table),
    "duckdb": (duckdb.read_parquet, pa.Table),
    "path": (Path, pa.Table),
}


@pytest.mark.parametrize("kind", READERS)
def test_a_fit_gives_the_commands_scores_in_the_callers_kind_of_frame(kind, tmp_path):
    keys = [f"{name}.path = '{path}'" for name, path in PATHS.items()]
    keys += ['output = "out"', 'colleges.label = "name"', 'train.mode = "deterministic"']
    (tmp_path / "pipeline.toml").write_text("\n".join(keys))
    subprocess.run(["matchrank", "run", tmp_path / "pipeline.toml"], check=True)
    run, (read, result) = tmp_path / "out/latest", READERS[kind]

    students, colleges, preferences = map(read, PATHS.values())
    model = matchrank.fit(students, colleges, preferences, settings=SETTINGS)
    best = model.recommend(students)
    assert isinstance(best, result) and isinstance(model.metrics, result)
    published = pd.read_parquet(run / "recommendations").sort_values(["student_id", "rank"])
    ours = pa.table(best).to_pandas()
    pd.testing.assert_frame_equal(ours, published.reset_index(drop=True), rtol=0, atol=1e-5)

    matrix, order = model.scores(students), pd.Index(model.college_ids)
    assert matrix.dtype == np.float32 and matrix.shape == (2000, 60)
    cells = matrix[published.student_id - 1, order.get_indexer(published.college_id)]
    np.testing.assert_allclose(cells, published.score, rtol=0, atol=1e-5)
    metrics = [pa.table(model.metrics).to_pandas(), pd.read_parquet(run / "metrics.parquet")]
    pd.testing.assert_frame_equal(*(x.drop(columns="run_id") for x in metrics))
