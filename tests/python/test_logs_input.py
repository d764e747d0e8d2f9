"""A log gives the same result however it is written down, and its faults are named."""

import pandas as pd
import pytest
from deltalake import write_deltalake
from logs import (
    AS_OF,
    DAY,
    START,
    assert_same_result,
    clock,
    colleges,
    events,
    log_of,
    ndcgs,
    ranked,
)

EPOCH = pd.Timestamp("1970-01-01")


def since_epoch(times, unit):
    return (times - EPOCH) // pd.Timedelta(1, unit)


def in_zone(times, zone):
    return times.dt.tz_localize("UTC").dt.tz_convert(zone)


def with_offsets(times):
    """Every other time is written in another zone."""
    east, west = (in_zone(times, x).map(pd.Timestamp.isoformat) for x in ("+05:30", "-08:00"))
    return east.where(times.index % 2 == 0, west)


def test_the_order_of_the_rows_plays_no_part(board):
    # Whole days put many of a student's events at one time.
    log = events().assign(time=lambda x: x.time.dt.ceil("D"))
    expected = board.put(preferences=log).run()
    shuffled = {"preferences": log, "colleges": colleges()}
    board.put(**{name: x.sample(frac=1, random_state=1) for name, x in shuffled.items()})
    assert_same_result(board.run(), expected)


@pytest.mark.parametrize(
    ("spell", "separator"),
    [
        pytest.param(lambda x: x.dt.strftime("%Y-%m-%dT%H:%M:%SZ"), ",", id="ISO"),
        pytest.param(lambda x: x.dt.strftime("%d.%m.%Y %H:%M:%S"), ";", id="day first"),
        pytest.param(lambda x: x.dt.strftime("%m/%d/%Y %I:%M:%S %p"), "\t", id="month first"),
        pytest.param(lambda x: x.dt.strftime("%Y%m%d%H%M%S"), ",", id="digits"),
        pytest.param(lambda x: since_epoch(x, "s"), ",", id="Unix seconds"),
        pytest.param(lambda x: since_epoch(x, "ms"), "|", id="Unix milliseconds"),
        pytest.param(with_offsets, ",", id="offsets"),
    ],
)
def test_a_csv_file_gives_the_result_of_parquet(board, spell, separator):
    log = events()
    log.assign(time=spell(log.time)).to_csv(board.folder / "log.csv", sep=separator, index=False)
    assert_same_result(board.run(), board.run({"preferences.path": "log.csv"}))


@pytest.mark.parametrize(
    "retype",
    [
        pytest.param(lambda x: x.dt.date, id="date"),
        pytest.param(lambda x: x.dt.strftime("%Y%m%d").astype(int), id="digits"),
        pytest.param(lambda x: since_epoch(x, "s"), id="Unix seconds"),
        pytest.param(lambda x: since_epoch(x, "ms").astype(float), id="Unix milliseconds"),
        pytest.param(lambda x: in_zone(x, "Asia/Kolkata"), id="time zone"),
    ],
)
def test_a_column_of_another_type_gives_the_result_of_timestamps(board, retype):
    log = events().assign(time=lambda x: x.time.dt.ceil("D"))
    expected = board.put(preferences=log).run()
    assert_same_result(board.put(preferences=log.assign(time=retype(log.time))).run(), expected)


def write_workbook(log, path):
    log.to_excel(path, index=False)


def write_days(log, path):
    path.mkdir()
    for day, rows in log.groupby(log.time.dt.date):
        rows.to_parquet(path / f"{day}.parquet", index=False)


def write_delta(log, path):
    for _, rows in log.groupby(log.time.dt.month):
        write_deltalake(path, rows.reset_index(drop=True), mode="append")


@pytest.mark.parametrize(
    ("name", "write"), [("log.xlsx", write_workbook), ("days", write_days), ("delta", write_delta)]
)
def test_a_workbook_a_folder_of_days_and_a_delta_table_give_the_same_result(board, name, write):
    write(events(), board.folder / name)
    assert_same_result(board.run(), board.run({"preferences.path": name}))


def test_a_number_that_rises_serves_as_time(board):
    log = events()
    expected = board.run()
    hours = log.assign(time=(log.time - START) / pd.Timedelta(hours=1))
    run = board.put(preferences=hours).run({"split.horizon": 168})
    assert [float(x) for x in clock(run).values()] == [1440, 168, 1272, 1104]
    ours, theirs = ndcgs(run), ndcgs(expected)
    # The times seed the sample that is trained on, so the models are alike and not equal.
    assert ours.pop("matchrank") == pytest.approx(theirs.pop("matchrank"), abs=0.03)
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("never", ["9999-12-31", pd.Timestamp("9999-12-31").date()])
def test_a_college_that_closes_in_9999_is_one_that_never_closes(board, never):
    soon = "2026-02-20" if isinstance(never, str) else pd.Timestamp("2026-02-20").date()
    runs = [
        board.put(colleges=colleges().assign(expires=[soon] * 10 + [rest] * 50)).run(
            {"colleges.closes": "expires"}
        )
        for rest in (never, None)
    ]
    assert_same_result(*runs)
    assert ranked(runs[0]).college_id.min() == 111


@pytest.mark.parametrize(
    ("year", "horizon"), [(1970, None), (2015, "7d"), (2031, None), (2199, "7d")]
)
def test_one_stray_event_leaves_the_clock_and_the_recommendations(board, year, horizon):
    keys = {"split.horizon": horizon}
    expected = board.run(keys)
    stray = log_of([("person0007", 150, 0, "view")]).assign(time=pd.Timestamp(year, 1, 1))
    run = board.put(preferences=pd.concat([events(), stray])).run(keys)
    assert clock(run) == clock(expected)
    ours, theirs = (ranked(x)[["student_id", "college_id"]] for x in (run, expected))
    assert len(ours.merge(theirs)) >= 0.95 * len(theirs)


def with_cell(table, column, row, value):
    """A table whose `column` is text, and holds `value` in `row`, counted from 1."""
    table = table.astype({column: "string"})
    table.loc[row - 1, column] = value
    return table


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("event", "share", ["`share`", "`preferences.levels`"]),
        ("event", None, ["no kind"]),
        ("time", "last Tuesday", ["`last Tuesday`"]),
        ("time", "2026-02-30 10:00:00", ["2026-02-30"]),
        ("time", None, ["no time"]),
        ("college_id", "999", ["`999`"]),
    ],
)
def test_a_bad_cell_is_an_error_that_names_its_row(board, column, value, words):
    message = board.put(preferences=with_cell(events(), column, 77, value)).refusal()
    for word in ["preferences.parquet", f"`{column}`", "row 77", *words]:
        assert word in message
    assert not (board.folder / "out/latest").exists()


def test_a_college_that_closes_before_it_opens_is_an_error_that_names_its_row(board):
    table = colleges().assign(posted=START, expires=AS_OF + DAY)
    table.loc[6, "expires"] = START - DAY
    keys = {"colleges.opens": "posted", "colleges.closes": "expires"}
    message = board.put(colleges=table).refusal(keys)
    assert all(word in message for word in ("row 7", "`colleges.closes`", "`colleges.opens`"))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("split.horizon", "30d"),
        ("split.horizon", "90d"),
        ("split.horizon", "a while"),
        ("split.horizon", "0d"),
        ("split.horizon", 7),
        ("preferences.as_of", "yesterday"),
        ("preferences.as_of", "2025-06-01"),
        ("preferences.time", "when"),
        ("preferences.levels", None),
        ("preferences.levels", {"view": 1, "apply": 3, "dismiss": -1}),
        ("preferences.levels", {"view": 0, "apply": 0, "dismiss": 0}),
        ("colleges.closes", "expires"),
        ("split.test", 0.3),
    ],
)
def test_a_bad_setting_is_an_error_that_names_its_key(board, key, value):
    assert key in board.refusal({key: value})
