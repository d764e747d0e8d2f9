"""What a frame's types declare is kept: a category, a duration's unit and a Period's frequency."""

import datetime
import json
import pickle
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from module import SETTINGS, tables

import matchrank

STUDENTS, COLLEGES, CHOICES = tables()
STUDENTS, CHOICES = (x[x.student_id <= 400] for x in (STUDENTS, CHOICES))
# It tells much about a student's choices, so a misreading shows in the scores.
SIGNAL = STUDENTS.student_id.map(CHOICES.groupby("student_id").college_id.first()).fillna(101)
SIGNAL = SIGNAL.astype(int) % 12


def fit(students, **keys):
    settings = SETTINGS | {"students": keys, "train.epochs": 2}
    return matchrank.fit(students, COLLEGES, CHOICES, settings)


def with_extra(column):
    return STUDENTS.assign(extra=column)


def test_a_category_of_numbers_is_a_category(tmp_path):
    plain = with_extra(SIGNAL)
    right, amounts = (fit(plain, **x).scores(plain) for x in ({"categorical": ["extra"]}, {}))
    assert not np.allclose(right, amounts, atol=1e-3)
    typed = with_extra(SIGNAL.astype("category"))
    typed.to_parquet(tmp_path / "students.parquet")
    typed.to_feather(tmp_path / "students.arrow")
    for students in (typed, *tmp_path.iterdir()):
        assert np.array_equal(fit(students).scores(plain), right)
    assert np.array_equal(fit(typed, numeric=["extra"]).scores(typed), amounts)
    ordered = with_extra(SIGNAL.astype(pd.CategoricalDtype(ordered=True)))
    assert np.array_equal(fit(ordered).scores(plain), amounts)

    codes = pl.from_pandas(with_extra(SIGNAL.map("1.{}1".format)))
    right = fit(codes, categorical=["extra"]).scores(codes)
    assert np.array_equal(fit(codes.cast({"extra": pl.Categorical})).scores(codes), right)


@pytest.mark.parametrize("keys", [{}, {"categorical": ["extra"]}])
def test_a_unit_of_time_changes_no_score(tmp_path, keys):
    waits = pd.to_timedelta(SIGNAL * 90, unit="s")
    years = pd.to_datetime((2010 + SIGNAL).astype(str))
    for first, *others in [
        [waits.dt.as_unit(unit) for unit in ("ns", "us", "ms", "s")],
        [(years + waits).dt.as_unit(unit) for unit in ("ns", "us", "s")],
        [*(years.dt.to_period(x) for x in ("M", "Y", "Q", "D", "h")), years, years.dt.date],
    ]:
        model = fit(with_extra(first), **keys)
        right = model.scores(with_extra(first))
        assert not np.allclose(model.scores(with_extra(first.array[::-1])), right, atol=1e-3)
        with_extra(others[0]).to_parquet(tmp_path / "students.parquet")
        for students in (*map(with_extra, others), tmp_path / "students.parquet"):
            assert np.array_equal(model.scores(students), right)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_period_is_the_time_at_which_it_starts():
    days = pd.Series(pd.date_range("1969-06-01", periods=len(STUDENTS)), STUDENTS.index)
    model = fit(with_extra(days))
    for frequency in ("W-SUN", "W-WED", "Q-MAR", "Y-JUN", "B", "15min"):
        periods = days.dt.to_period(frequency)
        right = model.scores(with_extra(periods.dt.start_time))
        assert np.array_equal(model.scores(with_extra(periods)), right), frequency


def test_a_mixed_column_is_read_as_in_csv():
    times = [datetime.datetime(2007, 1, 1 + x, 12 * (x > 1)) for x in SIGNAL]
    model = fit(with_extra(times))
    right = model.scores(with_extra(times))
    for respell in (lambda x: int(f"{x:%Y%m%d}"), datetime.datetime.date):
        mixed = pd.Series([x if x.hour else respell(x) for x in times], STUDENTS.index, object)
        for step in (1, -1):
            assert np.array_equal(model.scores(with_extra(mixed)[::step]), right[::step])
    mistyped = STUDENTS.assign(gpa=["3.l", *STUDENTS.gpa[1:]])
    with pytest.raises(matchrank.InputError, match=r"`gpa`.*not a number"):
        fit(mistyped)


def test_a_stored_model_reads_times_and_spellings_as_it_did(tmp_path):
    # Its release took a duration and a Period for their counts, and `Straße` for no `STRASSE`.
    folder = ROOT / "tests/fixtures/model-v2-spellings"
    published, model = json.loads((folder / "scores.json").read_text()), matchrank.load(folder)
    students = pd.read_parquet(folder / "students.parquet")
    for stored in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(stored.scores(students), published, atol=1e-4)
    keys = [f'{x}.path = "{folder / x}.parquet"' for x in ("students", "colleges")]
    keys += [f'model = "{folder}"', 'output = "out"', 'features.same = [["zone", "zone"]]']
    (tmp_path / "pipeline.toml").write_text("\n".join(keys))
    subprocess.run(["matchrank", "run", tmp_path / "pipeline.toml"], check=True)
    scores = pd.read_parquet(tmp_path / "out/latest/scores").sort_values("student_id").scores
    # This run compares the two tables anew, and finds the other two zones to be one.
    rows = students.zone.str.startswith("Kranken").to_numpy()
    assert rows.any()
    np.testing.assert_allclose(np.stack(scores)[rows], np.array(published)[rows], atol=1e-4)


def test_a_compared_column_may_spell_a_word_in_any_way():
    spellings = np.array(["Straße", "STRASSE", "Stra\u00adsse\u200e", "Weg"])
    colleges = COLLEGES.assign(zone=spellings[COLLEGES.college_id % 4])
    students = STUDENTS.assign(zone=spellings[STUDENTS.student_id % 4])
    zones = CHOICES[["student_id", "college_id"]] % 4 == 3
    choices = CHOICES[zones.student_id == zones.college_id]
    settings = SETTINGS | {"eligibility.same": [["zone", "zone"]], "train.epochs": 2}
    scores = matchrank.fit(students, colleges, choices, settings).scores(students)
    is_open = np.equal.outer(*((x.zone == "Weg").to_numpy() for x in (students, colleges)))
    assert np.array_equal(np.isfinite(scores), is_open)
