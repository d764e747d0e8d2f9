"""pandas, polars and DuckDB read every table of a run with no options, and read the same."""

import duckdb
import pandas as pd
import polars as pl
import pytest


@pytest.fixture(params=["int64", "string"])
def run(request, matchrank, sample):
    for path in sample.parent.glob("*.parquet"):
        table = pd.read_parquet(path)
        ids = [column for column in table if column.endswith("_id")]
        table.astype(dict.fromkeys(ids, request.param)).to_parquet(path)
    closure = "--set=simulate.scenario=[{name='close', close=[101]}]"
    matchrank("run", sample, "--set=demand={}", "--set=assign={}", closure)
    return sample.parent / "out/latest"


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
