"""Logs from Python."""

import datetime
import functools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from logs import (
    AS_OF,
    DAY,
    KEYS,
    KINDS,
    TEST_CUT,
    colleges,
    events,
    ndcgs,
    ranked,
    students,
    successor,
)
from markers import MARKER, files_with_marker, has_marker
from module import assert_same, tables
from module import fitted as fitted_on_lists

import matchrank as mr

SETTINGS = KEYS | KINDS
ORDER = ["student_id", "rank"]
IDS = students()[["student_id"]]


def fit(log=None, keys=None, profiles=None):
    return mr.fit(profiles, colleges(), events() if log is None else log, SETTINGS | (keys or {}))


fitted = functools.cache(fit)


@pytest.mark.parametrize("has_profiles", [False, True])
def test_the_command_and_python_get_equal_results(board, has_profiles):
    profiles = students() if has_profiles else None
    command = (board.put(students=profiles) if has_profiles else board).run()
    model = fit(profiles=profiles)
    model.save(python := board.folder / "python")
    for file in ("weights.parquet", "pair_weights.parquet", "log_colleges.parquet"):
        assert (python / "model" / file).read_bytes() == (command / "model" / file).read_bytes()
    ours, theirs = model.metrics, pd.read_parquet(command / "metrics.parquet")
    assert_same(*(x.drop(columns="run_id", errors="ignore") for x in (ours, theirs)))

    everyone = IDS if profiles is None else profiles
    published = pd.read_parquet(command / "recommendations")
    assert_same(model.recommend(everyone), published, ORDER)
    assert_same(model.run(profiles, events()).table("recommendations"), published, ORDER)
    published = pd.read_parquet(command / "scores").sort_values("student_id").scores
    np.testing.assert_allclose(model.scores(everyone), np.stack(published), atol=1e-5)
    measured = mr.evaluate(ranked(command, "backtest"), profiles, colleges(), events(), SETTINGS)
    assert sorted(ndcgs(measured).values()) == pytest.approx(sorted(ndcgs(command).values()))
    run = mr.run(SETTINGS | {"output": board.folder / "ours"}, None, profiles, colleges(), events())
    assert_same(run.table("recommendations"), pd.read_parquet(command / "recommendations"), ORDER)


def test_only_a_log_can_do_without_students():
    nested = {"preferences": {"time": "time"}, "train.epochs": 1}
    log = pl.from_pandas(events())
    model = mr.fit(None, pl.from_pandas(colleges()), log, nested)
    assert model.run(None, log).table("recommendations")["student_id"].n_unique() == len(IDS)
    _, of_lists, lists = tables()
    for call in (
        lambda: mr.fit(None, of_lists, lists),
        lambda: mr.evaluate(lists.assign(score=1.0), None, of_lists, lists),
        lambda: fitted_on_lists().run(None, lists),
    ):
        with pytest.raises(mr.InputError, match="students"):
            call()


def test_a_model_of_lists_does_not_take_none_for_the_students_of_its_fit(sample):
    paths = [sample.with_name(f"{x}.parquet") for x in ("students", "colleges", "preferences")]
    model = mr.fit(*paths, {"train.epochs": 1, "train.loss": "ranknet"})
    with pytest.raises(mr.InputError, match="students"):
        model.run(None)


def test_a_model_runs_on_a_later_log():
    log = events()
    model = fit(log[log.time <= TEST_CUT])
    best = model.run(None, log).table("recommendations")
    assert set(best.student_id) == set(log.student_id) and best.merge(log).empty
    with pytest.raises(mr.InputError, match="preferences"):
        model.run(None)


@pytest.mark.parametrize(
    ("as_of", "horizon"),
    [
        (datetime.date(2026, 2, 25), datetime.timedelta(days=5)),
        (datetime.datetime(2026, 2, 25), pd.Timedelta(hours=120)),
        (pd.Timestamp("2026-02-25 05:30", tz="Asia/Kolkata"), np.timedelta64(5, "D")),
        (np.datetime64("2026-02-25", "ns"), np.timedelta64(5 * 86_400 * 10**9, "ns")),
    ],
)
def test_settings_take_dates_and_timedeltas(as_of, horizon):
    expected = fit(keys={"preferences.as_of": "2026-02-25", "split.horizon": "5d"})
    assert ndcgs(expected.metrics) != ndcgs(fitted().metrics)
    flat = {"preferences.as_of": as_of, "split.horizon": horizon}
    for keys in (flat, {"preferences": {"as_of": as_of}, "split": {"horizon": horizon}}):
        assert_same(fit(keys=keys).metrics, expected.metrics)


@pytest.mark.parametrize("codes", [(1, 2, 0), np.array([10, 20, 30]), (1.0, 2.5, -1.0)])
def test_levels_take_numbers_as_keys(codes):
    log = events()
    log["event"] = log.event.map(dict(zip(("view", "apply", "dismiss"), codes, strict=True)))
    model = fit(log, {"preferences.levels": dict(zip(codes, (1, 3, 0), strict=True))})
    assert_same(model.metrics, fitted().metrics)
    ours = model.recommend({}, choices=[{"college_id": 101, "kind": codes[1]}])
    assert_same(ours, fitted().recommend({}, choices=[{"college_id": 101, "kind": "apply"}]))


@pytest.mark.parametrize(
    "time",
    [
        datetime.date(2026, 2, 20),
        datetime.datetime(2026, 2, 20),
        datetime.datetime(2026, 2, 20, tzinfo=datetime.UTC),
        pd.Timestamp("2026-02-19 19:00", tz="America/New_York"),
        np.datetime64("2026-02-20"),
        np.datetime64("2026-02-20", "ns"),
        np.int64(pd.Timestamp("2026-02-20").timestamp()),
    ],
    ids=repr,
)
def test_an_event_takes_any_kind_of_time(time):
    def best(time):
        event = {"college_id": np.float64(101), "time": time, "kind": "apply"}
        return fitted().recommend({}, choices=[event, 122])

    assert_same(best(time), best("2026-02-20"))
    assert best(time).score.tolist() != best("2026-02-25").score.tolist()


def test_one_students_events_give_what_their_rows_of_the_log_give():
    own = events().query("student_id == 'person0003'").rename(columns={"event": "kind"})
    own = own[["college_id", "time", "kind"]]
    expected = fitted().recommend(IDS[3:4]).drop(columns="student_id")
    for choices in (own.to_dict("records"), [row for _, row in own.iterrows()]):
        assert_same(fitted().recommend({}, choices=choices).drop(columns="student_id"), expected)


@pytest.mark.parametrize(
    ("event", "word"),
    [
        ({"college_id": 101, "kind": "share"}, "share"),
        ({"college_id": 101, "time": "soon"}, "soon"),
        ({"college_id": 101, "when": AS_OF}, "when"),
        ({"college_id": 999}, "999"),
        ({"time": AS_OF}, "college_id"),
    ],
)
def test_a_bad_event_is_an_error(event, word):
    with pytest.raises(mr.InputError, match=word):
        fitted().recommend({}, choices=[event])


def test_explain_takes_choices_and_adds_up_to_their_score():
    choices = [122, {"college_id": 103, "time": AS_OF + DAY, "kind": "apply"}]
    best = fitted().recommend({}, choices=choices).set_index("college_id").score
    parts = fitted().explain({}, successor(103), choices=choices)
    assert parts.part.sum() == pytest.approx(best[successor(103)], abs=1e-4)
    assert parts.college_or_pair_feature[0] == "because of your application to 103"


def test_scores_take_a_table_of_choices_for_a_model_of_lists():
    profiles, _, lists = tables()
    model, profiles = fitted_on_lists(), profiles.head(20)
    first = lists.merge(profiles[["student_id"]]).query("rank == 1")
    scores = pd.DataFrame(model.scores(profiles, choices=first), profiles.student_id)
    scores.columns = model.college_ids
    assert np.isnan([scores.at[x.student_id, x.college_id] for x in first.itertuples()]).all()
    best = model.recommend(profiles, 1, first)
    assert scores.idxmax(axis=1).tolist() == best.college_id.tolist()


def test_a_saved_model_and_a_pickle_hold_no_students_id_and_still_recommend(tmp_path):
    log, profiles = (x.assign(student_id=MARKER + x.student_id) for x in (events(), students()))
    model = fit(log, profiles=profiles)
    model.save(tmp_path / "saved")
    assert files_with_marker(tmp_path / "saved") == []
    pickled = pickle.dumps(model)
    assert not has_marker(pickled)
    for copy in (mr.load(tmp_path / "saved"), pickle.loads(pickled)):
        assert_same(copy.recommend(profiles, choices=log), model.recommend(profiles))
        np.testing.assert_array_equal(copy.scores(profiles, choices=log), model.scores(profiles))
        # Without the events, every student would be taken for a newcomer.
        for call in (copy.recommend, copy.scores):
            with pytest.raises(mr.InputError, match="`choices`"):
                call(profiles)
        assert not np.isnan(copy.scores(profiles, choices=log[:0])).any()
