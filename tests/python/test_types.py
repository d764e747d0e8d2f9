"""Parquet and Arrow files with the types and encodings that other programs write."""

import datetime
import decimal
import json
import uuid

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from tables import TABLES, refusal, run, sample_table, scores

ROWS = range(2000)


def put(sample, table, name="students", **options):
    pq.write_table(table, sample.with_name(f"{name}.parquet"), **options)


def with_column(name, column):
    table = sample_table("students")
    return table.drop([name] if name in table.column_names else []).append_column(name, column)


def test_an_extension_type_or_a_view_is_read_as_what_is_stored(matchrank, sample):
    ids = [uuid.UUID(int=(row % 5 + 1) << 125) for row in ROWS]
    notes, pairs = [json.dumps({"a": row % 3}) for row in ROWS], [[row % 7, 1.0] for row in ROWS]
    months = pd.Series(pd.PeriodIndex.from_ordinals([row % 9 for row in ROWS], freq="M"))
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(pairs))
    for plain, special in [
        ([str(x) for x in ids], pa.array([x.bytes for x in ids], pa.uuid())),
        (notes, pa.array(notes, pa.json_())),
        ([datetime.date(1970, 1 + row % 9, 1) for row in ROWS], pa.array(months)),
        (pairs, tensors),
        (pairs, pa.array(pairs, pa.list_view(pa.float64()))),
    ]:
        put(sample, with_column("extra", pa.array(plain)))
        expected = scores(matchrank, sample)
        put(sample, with_column("extra", special))
        assert np.array_equal(scores(matchrank, sample), expected), special.type


@pytest.mark.parametrize("encoding", ["BYTE_STREAM_SPLIT", "DELTA_BYTE_ARRAY", "PLAIN"])
def test_a_decimal_may_have_any_width_and_encoding(matchrank, sample, encoding):
    clean = scores(matchrank, sample)
    values = [decimal.Decimal(str(x)) for x in sample_table("students")["gpa"].to_pylist()]
    for kind, codec in [(pa.decimal128(3, 2), "brotli"), (pa.decimal256(50, 2), "gzip")]:
        options = {"use_dictionary": False, "column_encoding": {"gpa": encoding}}
        put(sample, with_column("gpa", pa.array(values, kind)), compression=codec, **options)
        assert np.array_equal(scores(matchrank, sample), clean)


def test_a_column_that_is_no_feature_or_cannot_be_read_matters_only_if_used(matchrank, sample):
    clean, file = scores(matchrank, sample), sample.with_name("students.parquet")
    extra = "to_days(student_id::int) as wait, student_id::variant as anything, map {1: 2} as m"
    duckdb.sql(f"copy (select *, {extra} from '{file}') to '{file}.new' (format parquet)")
    done = run(matchrank, sample, f"students.path={file}.new")
    assert all(f"`{name}` is left out" in done.stderr for name in ("wait", "anything", "m"))
    assert np.array_equal(scores(matchrank, sample, f"students.path={file}.new"), clean)

    put(sample, with_column("extra", pa.array(ROWS)), use_dictionary=False)
    start = pq.read_metadata(file).row_group(0).column(7).data_page_offset
    content = file.read_bytes()
    file.write_bytes(content[:start] + b"\xff" * 40 + content[start + 40 :])
    assert "column `extra` cannot be read" in refusal(matchrank, sample)
    assert np.array_equal(scores(matchrank, sample, "students.ignore=['extra']"), clean)


def test_an_int96_date_may_lie_before_1677(matchrank, sample):
    days = sample_table("students")["born"].to_pylist()
    days[::50] = [datetime.date(1, 1, 1)] * 40
    put(sample, with_column("born", pa.array(days)))
    expected, times = scores(matchrank, sample), pa.array(days).cast(pa.timestamp("us"))
    put(sample, with_column("born", times), use_deprecated_int96_timestamps=True)
    assert np.array_equal(scores(matchrank, sample), expected)


def test_a_time_with_a_zone_serves_in_every_role(matchrank, sample):
    kind = pa.timestamp("us", "Europe/Vilnius")
    for name in TABLES:
        table = sample_table(name)
        visits = pa.array([row % 3 * 10**12 for row in range(len(table))], kind)
        table = table.append_column("visit", visits)
        put(sample, table.append_column("at", pa.array([0] * len(table), kind)), name)
    keys = ("period=at", "students.categorical=['visit']", "colleges.label=visit")
    run(matchrank, sample, *keys, "evaluate.slices=['visit']")
    latest = sample.parent / "out/latest"
    metrics = pd.read_parquet(latest / "metrics.parquet")
    assert metrics.query("slice_column == 'visit'").slice_value.nunique() == 3
    features = pd.read_parquet(latest / "model/student_map.parquet").feature
    assert "visit=1970-01-12 13:46:40.000000" in set(features)


def test_arrow_files_and_streams_are_read(matchrank, sample):
    clean, keys = scores(matchrank, sample), [f"{name}.path={name}.arrow" for name in TABLES]
    for name, codec in zip(TABLES, ("lz4", "zstd", "uncompressed"), strict=True):
        file = sample.with_name(f"{name}.arrow")
        pyarrow.feather.write_feather(sample_table(name), file, compression=codec, chunksize=300)
    assert np.array_equal(scores(matchrank, sample, *keys), clean)
    table = with_column("region", sample_table("students")["region"].dictionary_encode())
    with pa.ipc.new_stream(sample.with_name("students.arrow"), table.schema) as stream:
        stream.write_table(table, 700)
    assert np.array_equal(scores(matchrank, sample, *keys), clean)
    colleges = sample_table("colleges").to_pandas().drop(columns="college_id")
    colleges.index = pd.RangeIndex(101, 161, name="college_id")
    colleges.to_feather(sample.with_name("colleges.arrow"))
    assert np.array_equal(scores(matchrank, sample, *keys), clean)
    file.write_bytes(file.read_bytes()[:5000])
    assert "Arrow file is truncated" in refusal(matchrank, sample, *keys)
