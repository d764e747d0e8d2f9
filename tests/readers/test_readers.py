"""pandas, polars and DuckDB read every table of a run with no options, and read the same."""

import os
import subprocess
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("MATCHRANK", ROOT / "target/release/matchrank")


@pytest.fixture(params=["int64", "string"])
def run(request, tmp_path):
    command = [BINARY, "run", ROOT / "pipelines/sample.toml", f"--set=output={tmp_path}/out"]
    for name in ("students", "colleges", "preferences"):
        table = pd.read_parquet(ROOT / f"data/{name}.parquet")
        ids = [column for column in table if column.endswith("_id")]
        table.astype(dict.fromkeys(ids, request.param)).to_parquet(tmp_path / name)
        command.append(f"--set={name}.path={tmp_path / name}")
    subprocess.run(command, check=True, capture_output=True)
    return tmp_path / "out/latest"


def test_three_readers_agree_on_every_table(run):
    files = run.resolve().rglob("*.parquet")
    tables = {file.parent if file.name.startswith("part-") else file for file in files}
    assert len(tables) >= 13
    for table in tables:
        by_polars = pl.read_parquet(table)
        by_pandas = pl.from_pandas(pd.read_parquet(table)).cast(by_polars.schema)
        by_duckdb = duckdb.read_parquet(str(table / "*.parquet" if table.is_dir() else table)).pl()
        assert by_polars.height > 0, table
        assert by_pandas.equals(by_polars), table
        assert by_duckdb.equals(by_polars), table
