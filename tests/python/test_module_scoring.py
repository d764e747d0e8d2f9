"""Frames, dicts and a server check and score alike."""

import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import ROOT
from module import SETTINGS, assert_same, fitted, tables

import matchrank as mr

pytestmark = pytest.mark.filterwarnings("error::matchrank.DataWarning")
QUICK = SETTINGS | {"train": {"mode": "deterministic", "epochs": 1, "loss": "plackett-luce"}}


def test_a_column_of_unknown_values_is_an_error_and_a_few_are_a_warning():
    students = tables()[0]
    coded = students.assign(interest=students.interest.astype("category").cat.codes)
    for call in (fitted().scores, fitted().recommend, fitted().simulate):
        with pytest.raises(mr.InputError, match="column `interest`"):
            call(coded)
    with pytest.raises(mr.InputError, match="column `interest`"):
        fitted().recommend({"interest": 2})
    students.loc[:2, "interest"] = "astrology"
    with pytest.warns(mr.DataWarning, match="`interest`: 3 of"):
        assert np.isfinite(fitted().scores(students)).all()


def test_a_college_with_no_seats_has_a_score_and_is_not_recommended():
    students, colleges, preferences = tables()
    colleges.loc[colleges.college_id == 104, "capacity"] = 0
    model = pickle.loads(pickle.dumps(mr.fit(students, colleges, preferences, QUICK)))
    assert np.isfinite(model.scores(students)).all()
    for given in (students.head(5), {"gpa": 3.0}):
        assert set(model.recommend(given, 60).college_id) == set(colleges.college_id) - {104}


def test_many_unranked_choices_count_alike_in_a_frame_and_in_a_list_of_any_order():
    students, colleges, preferences = tables()
    keys = QUICK | {"preferences": {"ranked": False}}
    model = mr.fit(students, colleges, preferences.drop(columns="rank"), keys)
    chosen, student = list(colleges.college_id[:56]), students.iloc[0]
    wanted = model.recommend(
        students.head(1), choices=pd.DataFrame({"student_id": 1, "college_id": chosen})
    )
    for order in (chosen, chosen[::-1]):
        assert_same(model.recommend(student, choices=order), wanted)


def test_scores_has_a_row_for_a_blank_row():
    students = tables()[0].head(3)
    scores = fitted().scores(students.reindex([9, 0, 1, 8, 2, 7]))
    np.testing.assert_allclose(scores[[1, 2, 4]], fitted().scores(students), atol=1e-5)
    assert scores.shape == (6, 60) and np.isnan(scores[[0, 3, 5]]).all()


def test_a_reader_that_was_already_read_is_an_error():
    reader = pa.table(tables()[0]).to_reader()
    assert len(fitted().scores(reader)) == 2000
    with pytest.raises(mr.InputError, match="no rows left"):
        fitted().scores(reader)


def test_editing_the_colleges_after_the_fit_changes_nothing():
    students, colleges, preferences = tables()
    seats = colleges.capacity.to_numpy(copy=True)
    shared = pa.table(colleges.drop(columns="capacity")).append_column("capacity", pa.array(seats))
    model = mr.fit(students, shared, preferences, QUICK)
    before = model.simulate(students, preferences, draws=2).summary
    seats[:] = 1
    assert_same(model.simulate(students, preferences, draws=2).summary, before)


def test_a_profiles_text_is_read_by_the_decimal_mark_everywhere(tmp_path):
    model = mr.fit(*tables(), QUICK | {"input": {"decimal": ","}})
    model.save(tmp_path)
    wanted = model.recommend({"income": 95000, "gpa": 2.5})
    assert_same(model.recommend({"income": "95.000", "gpa": Decimal("2.500")}), wanted)
    answer = mr.Server(tmp_path).answer({"profile": {"income": "95.000", "gpa": "2,5"}})
    assert_same(pd.DataFrame(answer["recommendations"]), wanted[["college_id", "score"]])


def test_after_a_refit_the_backtest_is_that_of_the_evaluated_model(sample):
    students, colleges, preferences = tables()
    keys = {"train": QUICK["train"] | {"refit": True}, "simulate": {"draws": 5}}
    run = mr.run(sample, keys, students, colleges, preferences)
    model = mr.fit(students, colleges, preferences, QUICK | keys)
    assert_same(model.simulate(students, preferences).backtest, run.table("simulation/backtest"))
    assert pickle.loads(pickle.dumps(model)).simulate(students, preferences).backtest is None


def test_a_copy_of_a_server_keeps_to_its_run(sample):
    mr.run(sample, QUICK, run_id="first")
    server = mr.Server(sample.parent / "out/latest")
    mr.run(sample, QUICK | {"seed": 1}, run_id="second", accept=True)
    assert pickle.loads(pickle.dumps(server)).answer({})["run_id"] == "first"


def test_a_pickle_of_format_2_gives_its_scores_and_simulates():
    folder = ROOT / "tests/fixtures/python-v2"
    model = pickle.loads((folder / "model.pickle").read_bytes())
    published = json.loads((folder / "scores.json").read_text())
    np.testing.assert_allclose(model.scores(folder / "students.csv"), published, atol=1e-5)
    assert len(model.simulate(folder / "students.csv", draws=2).summary) == 3
