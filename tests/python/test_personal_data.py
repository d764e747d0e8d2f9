"""A column that is ignored or unused is in no file of a run, a saved model or a pickle."""

import pickle

import pandas as pd
import pytest
from markers import MARKER, PLANTED, files_with_marker, has_marker, planted
from module import tables

import matchrank as mr

pytestmark = pytest.mark.filterwarnings("ignore::matchrank.DataWarning")
TRAINING = {"train": {"epochs": 1, "loss": "plackett-luce"}}
SWAPPED_IDS = {"student_id": "college_id", "college_id": "student_id"}


def few_tables():
    students, colleges, preferences = tables()
    return students.head(300), colleges, preferences.query("student_id <= 300")


def market(give, is_swapped):
    """The keys of a market with every kind of table. `give` makes a frame or a file of each."""
    students, colleges, preferences = few_tables()
    if is_swapped:
        students, colleges, preferences = (
            x.rename(columns=SWAPPED_IDS)
            for x in (colleges.drop(columns="name"), students.assign(capacity=1), preferences)
        )
    else:
        colleges = colleges.drop(columns="name")
    pairs = students[["student_id"]].merge(colleges[["college_id"]], how="cross")
    scores = planted(pairs.assign(score=range(len(pairs))), ["email", "note"])
    # The address is not ignored on either side: it is left out since it never repeats.
    ignore = [name for name in PLANTED if name != "email"]
    scenario = {
        "name": "next",
        "students": give("next_students", planted(students)),
        "colleges": give("next_colleges", planted(colleges.head(2))),
        "priorities": give("next_priorities", scores),
    }
    visits = preferences[::2].rename(columns={"rank": "visits"})
    return TRAINING | {
        "students": {"path": give("students", planted(students)), "ignore": ignore},
        "colleges": {
            "path": give("colleges", planted(colleges)),
            "ignore": ignore,
            "capacity": "capacity",
        },
        "preferences": {"path": give("preferences", planted(preferences, ["email", "note"]))},
        # Every column of this table is used, so it has no place for a marker.
        "features": {"table": give("visits", visits)},
        "eligibility": {"table": give("open", planted(pairs))},
        "assign": {"priorities": give("priorities", scores)},
        "simulate": {"draws": 2, "scenario": [scenario]},
    }


def assert_model_is_clean(model, folder):
    model.save(folder)
    assert files_with_marker(folder) == []
    assert not has_marker(pickle.dumps(model))


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("kind", ["frame", "csv"])
def test_no_run_saved_model_or_pickle_holds_a_marker(kind, is_swapped, tmp_path):
    def give(name, frame):
        if kind == "frame":
            return frame
        frame.to_csv(path := tmp_path / f"{name}.csv", index=False)
        return path

    keys = market(give, is_swapped)
    outputs = {"output": tmp_path / "out", "demand": {}, "score": {"completions": True}}
    run = mr.run(keys | outputs)
    assert files_with_marker(tmp_path / "out") == []
    assert_model_is_clean(run.model, tmp_path / "of_run")
    paths = [keys[name].pop("path") for name in ("students", "colleges", "preferences")]
    assert_model_is_clean(mr.fit(*paths, keys), tmp_path / "of_fit")


def test_the_search_finds_a_marker_in_a_column_that_is_used(tmp_path):
    students, colleges, preferences = few_tables()
    settings = TRAINING | {"colleges": {"ignore": ["note", "account"], "label": "email"}}
    model = mr.fit(students, planted(colleges), preferences, settings)
    model.save(tmp_path)
    assert files_with_marker(tmp_path) == ["model/fit_colleges.parquet"]
    assert has_marker(pickle.dumps(model))


def test_names_that_are_pooled_as_rare_are_not_saved_and_the_copy_simulates_alike(tmp_path):
    students, colleges, preferences = few_tables()
    students, colleges = (
        x.assign(surname=[f"{MARKER}{row}" if row % 2 else "Smith" for row in range(len(x))])
        for x in (students, colleges)
    )
    model = mr.fit(students, colleges, preferences, TRAINING)
    assert_model_is_clean(model, tmp_path)
    ours, theirs = (x.simulate(students, draws=2).colleges for x in (model, mr.load(tmp_path)))
    pd.testing.assert_frame_equal(ours, theirs)


def test_an_address_that_recurs_in_every_period_is_no_category(tmp_path):
    students, colleges, preferences = few_tables()
    each = (planted(students, ["email"]), colleges, preferences)
    years = [pd.concat([x.assign(year=year) for year in range(5)]) for x in each]
    run = mr.run(TRAINING | {"period": "year", "output": tmp_path / "out"}, None, *years)
    assert files_with_marker(tmp_path / "out") == []
    assert_model_is_clean(run.model, tmp_path / "saved")


def test_a_row_that_was_dropped_before_the_fit_leaves_no_level_behind(tmp_path):
    students, colleges, preferences = tables()
    ids = pd.Categorical(
        colleges.college_id.astype(str), [*colleges.college_id.astype(str), MARKER]
    )
    settings = {"colleges": {"label": "name", "capacity": "capacity"}, "train.epochs": 1}
    model = mr.fit(students, colleges.assign(college_id=ids), preferences, settings)
    assert_model_is_clean(model, tmp_path / "saved")
