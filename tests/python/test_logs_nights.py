"""Nightly runs on a log that grows, and the exports that the gate must refuse."""

import numpy as np
import pandas as pd
import pytest
from logs import AS_OF, DAY, assert_same_result, clock, events, manifest, ndcgs, ranked

WARM = {"train.warm_start": True}


def until(days_ago):
    log = events()
    return log[log.time <= AS_OF - days_ago * DAY]


def latest(board):
    return (board.folder / "out/latest").resolve()


@pytest.mark.parametrize("horizon", ["7d", None])
def test_each_night_starts_from_the_last_and_is_published(board, horizon):
    (folder := board.folder / "days").mkdir()
    keys = WARM | {"preferences.path": "days", "split.horizon": horizon, "train.loss": None}
    until(5).to_parquet(folder / "before.parquet", index=False)
    last = board.night(keys)
    for days_ago in range(4, -1, -1):
        log = until(days_ago)
        log[len(until(days_ago + 1)) :].to_parquet(folder / f"{days_ago}.parquet", index=False)
        run = board.night(keys)
        assert latest(board) == run.resolve()
        assert manifest(run)["training"]["started_from"] == last.name
        assert pd.Timestamp(clock(run)["as_of"]) == log.time.max()
        assert ranked(run).merge(log).empty
        assert ndcgs(run)["matchrank"] > 3 * ndcgs(run)["trend"]
        last = run


def shuffled(column):
    return lambda log: log.assign(**{column: np.random.default_rng(0).permutation(log[column])})


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda log: log[len(log) // 2 :], id="first half lost"),
        pytest.param(lambda log: log[log.student_id < "person0200"], id="half the students lost"),
        pytest.param(shuffled("student_id"), id="students shuffled"),
        pytest.param(shuffled("college_id"), id="colleges shuffled"),
        pytest.param(lambda log: until(3), id="back in time"),
    ],
)
@pytest.mark.parametrize("keys", [{}, WARM], ids=["cold", "warm"])
def test_a_spoiled_export_is_refused(board, spoil, keys):
    published = board.put(preferences=until(1)).night(keys)
    board.put(preferences=spoil(events())).attempt(keys, code=3)
    assert latest(board) == published.resolve()
    assert board.put(preferences=events()).night(keys).resolve() == latest(board)


@pytest.mark.parametrize("keys", [{}, WARM], ids=["cold", "warm"])
def test_an_earlier_night_is_repeated_by_as_of_and_published(board, keys):
    earlier = keys | {"preferences.as_of": str(AS_OF - 15 * DAY)}
    then = board.put(preferences=until(15)).night(earlier | {"output": "then"})
    board.put(preferences=events()).night(keys)
    again = board.night(earlier)
    assert latest(board) == again.resolve()
    assert_same_result(again, then)
