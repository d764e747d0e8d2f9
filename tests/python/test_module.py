"""The Python module's results, held against the command's."""

import json
import pickle
import shutil
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT
from module import SETTINGS, assert_same, fitted, tables

import matchrank as mr

pytestmark = pytest.mark.filterwarnings("error::matchrank.DataWarning")
BY_RANK = ["student_id", "rank"]
STUDENT = {"gpa": 3.6, "interest": "law"}


def published(sample, *overrides, **frames):
    return mr.run(sample, {"train.mode": "deterministic"} | dict(overrides), **frames)


def table(run, name):
    return pa.table(run.table(name)).to_pandas()


def test_choices_give_the_published_completions(sample):
    students, _, preferences = tables()
    run = published(sample, ("score.completions", True))
    assert_same(
        fitted().recommend(students, choices=preferences), table(run, "completions"), BY_RANK
    )
    one = fitted().recommend(students.head(1), choices=preferences)
    assert_same(fitted().recommend(students.iloc[0].to_dict(), choices=[133, np.int64(109)]), one)
    assert_same(
        fitted().recommend(students, choices=preferences.head(0)), fitted().recommend(students)
    )


def test_tables_of_pairs_and_of_eligibility_are_used_and_their_absence_is_told(sample, tmp_path):
    students, colleges, preferences = tables()
    pairs = students[["student_id"]].merge(colleges[["college_id"]], how="cross")
    opened = pairs[(pairs.student_id + pairs.college_id) % 7 > 0]
    preferences = preferences.merge(opened)
    visits = preferences[::2].rename(columns={"rank": "visits"})
    keys = {"features.table": visits, "eligibility.table": opened}
    model = mr.fit(students, colleges, preferences, SETTINGS | keys)
    run = published(sample, *keys.items(), preferences=preferences)
    assert_same(model.recommend(students), run.table("recommendations"), BY_RANK)
    assert_same(run.model.recommend(students), run.table("recommendations"), BY_RANK)
    scores = model.scores(students)
    assert np.isfinite(scores).sum() == len(opened) and np.isnan(scores[0, 3])
    assert len(model.simulate(students.head(500), draws=2).summary) == 3

    # A new intake may use the same ids again.
    for others in (
        students.assign(student_id=students.student_id + 9999),
        students.assign(gpa=2.5),
    ):
        with pytest.raises(mr.InputError, match="as `eligibility`"):
            model.recommend(others)
        with (
            warnings.catch_warnings(action="ignore"),
            pytest.raises(mr.InputError, match="in `settings`"),
        ):
            model.simulate(others, draws=2)
    with pytest.warns(mr.DataWarning, match="no open college"):
        newcomer = students.head(1).assign(student_id=9999)
        assert model.recommend(newcomer, pairs=visits.head(0), eligibility=opened).empty

    first = students.iloc[0].to_dict()
    rows = {
        x.college_id: {"visits": x.visits} for x in visits.query("student_id == 1").itertuples()
    }
    only = opened.query("student_id == 1").college_id
    assert_same(model.recommend(first, pairs=rows, only=only), model.recommend(students.head(1)))
    for given, lacking in (({"pairs": rows}, "`only`"), ({"only": only}, "`pairs`")):
        with pytest.raises(mr.InputError, match=lacking):
            model.recommend(first, **given)

    model.save(tmp_path / "saved")
    for loaded in (pickle.loads(pickle.dumps(model)), mr.load(tmp_path / "saved")):
        again = loaded.scores(students, pairs=visits, eligibility=opened)
        np.testing.assert_array_equal(again, scores)
        with pytest.raises(mr.InputError, match="as `eligibility`"):
            loaded.scores(students, pairs=visits)
        with pytest.raises(mr.InputError, match="as `pairs`"):
            loaded.scores(students, eligibility=opened)
    with pytest.raises(mr.InputError, match="table: it was a data frame"):
        loaded.simulate(students)
    with pytest.raises(mr.InputError, match="no column `visits`"):
        model.scores(students, pairs=opened.assign(calls=1))


def test_frames_as_people_hold_them_give_the_same_scores():
    warnings.filterwarnings("ignore", ".*`gpa` is text but is read as numbers")
    students, colleges, preferences = tables()
    wanted = fitted().recommend(students)
    forms = [
        students.set_index("student_id"),
        students.set_index(pd.RangeIndex(1, 2001, name="student_id")).drop(columns="student_id"),
        students.set_index("student_id", drop=False).sample(frac=1, random_state=0),
        students.astype({"region": "category", "interest": object}).rename(columns=str.upper),
        students.convert_dtypes(),
        students.assign(gpa=[str(x) if at % 2 else x for at, x in enumerate(students.gpa)]),
        pl.from_pandas(students).with_columns(pl.col("region").cast(pl.Categorical)),
        pa.Table.from_batches(pa.table(students).to_batches(max_chunksize=7)),
    ]
    for form in forms:
        model = mr.fit(form, colleges, preferences, SETTINGS)
        for each in (model, fitted()):
            assert_same(pa.table(each.recommend(form)).to_pandas(), wanted, BY_RANK)
    assert_same(fitted().recommend(students.head(0)), wanted.head(0))
    assert fitted().scores(students.head(0)).shape == (0, 60)
    np.testing.assert_array_equal(fitted().scores(students.iloc[:, 1:]), fitted().scores(students))


def test_one_student_is_a_dict_whose_score_explain_splits():
    best = fitted().recommend(
        STUDENT | {"income": pd.NA, "born": pd.NaT, "gpa": np.float32(3.6)}, 3
    )
    assert_same(best, fitted().recommend(STUDENT, 3))
    parts = fitted().explain(STUDENT, best.college_id[0])
    assert parts.part.sum() == pytest.approx(best.score[0], abs=1e-4)
    assert parts.part.abs().is_monotonic_decreasing and "interest" in parts.student_feature[0]
    with pytest.warns(mr.DataWarning, match="does not use the student's 'height'") as caught:
        fitted().recommend({"height": 3.6})
    assert caught[0].filename == __file__


def test_a_simulation_equals_the_commands_before_and_after_saving(sample, tmp_path):
    students, colleges, preferences = tables()
    scenarios = [
        {"name": "close", "close": colleges.college_id[:2], "capacity": {np.int64(104): 90}},
        {"name": "open", "colleges": colleges.head(1).assign(college_id=900)},
        {"name": "next year", "students": students.tail(500), "priority_by": ["gpa"]},
    ]
    stated = preferences[preferences.student_id % 3 > 0]
    model = mr.fit(students, colleges, stated, SETTINGS)
    run = published(sample, ("simulate", {"scenario": scenarios, "draws": 20}), preferences=stated)
    model.save(tmp_path / "saved")
    for each in (model, mr.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model)), run.model):
        result = each.simulate(students, stated, scenarios=scenarios, draws=20)
        for name in ("colleges", "summary", "chances", "risks", "displaced", "backtest"):
            assert_same(getattr(result, name), run.table(f"simulation/{name}"))

    forecast = mr.fit(students, colleges.drop(columns="name"), preferences).simulate(
        students, draws=5
    )
    assert forecast.backtest is None and set(forecast.summary.scenario) == {"baseline"}
    placed = forecast.colleges.query("measure == 'placed'")
    assert list(placed.capacity) == list(colleges.capacity) and placed.value.sum() > 1000


def test_a_run_from_frames_is_cached_gated_and_served(sample, matchrank, monkeypatch):
    students, colleges, preferences = tables()
    monkeypatch.chdir(sample.parent)
    frames = {"students": students, "colleges": colleges, "preferences": preferences}
    keys = SETTINGS | {"output": "frames", "gate": {}}
    run = mr.run(keys, {"seed": 0}, **frames, run_id="first")
    assert run.folder == sample.with_name("frames") / "runs/first"
    assert run.manifest == json.loads((run.folder / "manifest.json").read_text())
    assert_same(run.table("recommendations/"), table(published(sample), "recommendations"))
    assert_same(run.model.metrics, run.table("metrics.parquet"))
    assert all(x["cached"] for x in mr.run(keys, **frames).manifest["stages"][:-1])
    with pytest.warns(mr.DataWarning, match="drift"), pytest.raises(mr.GateError, match="refused"):
        mr.run(keys, **frames | {"preferences": preferences.head(3000)})
    with pytest.raises(mr.InputError, match="nearest is `recommendations`"):
        run.table("recomendations")
    line = {"student_id": 17, "id": "a"}
    answer = json.loads(matchrank("recommend", "frames/latest", stdin=json.dumps(line)).stdout)
    assert mr.Server("frames/latest").answer(line) == answer


def test_none_unsets_one_key_or_a_section_of_the_file(sample):
    sample.write_text(sample.read_text() + "[demand]\n[train]\nepochs = 2\nl2 = 5\n")
    keys = {"train.l2": None, "demand": None, "colleges": {}, "mutual.other": None}
    settings = mr.run(sample, keys).manifest["settings"]
    assert (settings["train"]["epochs"], settings["train"]["l2"]) == (2, None)
    assert settings["demand"] is None and settings["colleges"]["label"] == "name"


def test_columns_and_rows_of_any_library_serve_as_lists_and_dicts():
    students, colleges, _ = tables()
    seats = colleges.set_index("college_id").capacity.head(2)
    forms = [
        {"close": [104], "capacity": {101: 38, 102: 56}},
        {"close": pl.Series([104]), "capacity": seats * 2.0},
        {"close": pa.chunked_array([[104.0]]), "capacity": seats * 2},
    ]
    results = [fitted().simulate(students, None, [x | {"name": "a"}], 2).colleges for x in forms]
    assert all(x.equals(results[0]) for x in results)
    students["home"] = [{"kind": x.encode(), "rooms": 1 + len(x)} for x in students.pop("region")]
    students["band"] = pd.cut(students.gpa, 3)
    model = mr.fit(students, *tables()[1:], SETTINGS)
    assert_same(model.recommend(students.iloc[1]), model.recommend(students.iloc[[1]]))


def test_choices_of_several_periods_or_of_unknown_colleges_are_refused():
    students, colleges, preferences = (
        pd.concat([x.assign(year=1), x.assign(year=2)]) for x in tables()
    )
    model = mr.fit(students, colleges, preferences, SETTINGS | {"period": "year"})
    latest = students.query("year == 2")
    assert len(model.recommend(latest, 1, preferences.query("year == 2"))) == 2000
    with pytest.raises(mr.InputError, match="preferences: column `year` holds several periods"):
        model.recommend(latest, choices=preferences)
    with pytest.raises(mr.InputError, match="preferences: column `year` holds another period"):
        model.recommend(latest, choices=preferences.query("year == 1"))
    with pytest.raises(mr.InputError, match="no profile in the model"):
        model.recommend(latest, choices=preferences.tail(1).assign(college_id=999))


def test_mutual_recommendations_come_from_a_swapped_run_or_a_frame(tmp_path):
    jobs = shutil.copytree(ROOT / "pipelines/jobs", tmp_path / "pipelines/jobs")
    with warnings.catch_warnings(action="ignore"):
        employers = mr.run(jobs / "employers.toml")
        best = table(employers, "recommendations")
        scores = best.rename(columns={"student_id": "vacancy", "college_id": "seeker"})
        for other in (employers, scores):
            run = mr.run(jobs / "pipeline.toml", {"mutual.other": other})
            first = table(run, "mutual/students").head(1)
            answer = mr.Server(run, 1, mutual=True).answer({"student_id": first.student_id[0]})
            assert answer["recommendations"][0]["college_id"] == first.college_id[0]


def test_anyones_scores_are_measured_as_the_command_does(sample, matchrank):
    scores = fitted().recommend(tables()[0], 60)[["student_id", "college_id", "score"]]
    scores.to_parquet(path := sample.with_name("scores.parquet"))
    matchrank("evaluate", sample, path, "--output", output := sample.with_name("m.parquet"))
    assert_same(mr.evaluate(scores, *tables(), SETTINGS), pd.read_parquet(output))


def test_a_saved_model_answers_the_command_and_outlives_its_folder(tmp_path, matchrank):
    fitted().save(folder := tmp_path / "saved")
    line = json.dumps({"profile": STUDENT})
    answer = json.loads(matchrank("recommend", folder, stdin=line).stdout)["recommendations"]
    assert_same(pd.DataFrame(answer), fitted().recommend(STUDENT)[["college_id", "score"]])
    with pytest.raises(mr.InputError, match="would be lost"):
        fitted().save(folder)
    loaded = mr.load(folder)
    (folder / "model/fit_colleges.parquet").write_bytes(b"PAR1")
    with pytest.raises(mr.InputError, match=r"fit_colleges\.parquet is damaged"):
        mr.load(folder)
    shutil.rmtree(folder)
    assert pickle.loads(pickle.dumps(loaded)).recommend(STUDENT) == loaded.recommend(STUDENT)


def test_the_stored_formats_load():
    fixtures = ROOT / "tests/fixtures"
    model = mr.load(fixtures / "run-v1")
    best = model.recommend(fixtures / "cohort-v1/students.parquet").to_pandas()
    stored = pd.read_parquet(fixtures / "run-v1/recommendations")
    assert_same(best[best["rank"] <= stored["rank"].max()], stored, BY_RANK)
    assert_same(model.metrics.to_pandas(), pd.read_parquet(fixtures / "run-v1/metrics.parquet"))

    folder = fixtures / "python-v1"
    for model in (mr.load(folder), pickle.loads((folder / "model.pickle").read_bytes())):
        scores = model.scores(folder / "students.csv")
        np.testing.assert_allclose(
            scores, json.loads((folder / "scores.json").read_text()), atol=1e-5
        )
        result = model.simulate(folder / "students.csv", draws=2)
        assert len(result.summary) == 3 and "popularity" in repr(model)


def test_a_model_and_a_simulation_display_themselves_with_names_as_text():
    assert "60 colleges" in repr(fitted()) and "<td>popularity</td>" in fitted()._repr_html_()
    scenario = {"name": "<script>", "close": [101]}
    result = fitted().simulate(tables()[0], scenarios=[scenario], draws=5)
    assert "<script>" in repr(result) and "<td>&lt;script&gt;</td>" in result._repr_html_()


def test_priorities_may_be_a_frame_with_keys_of_its_own():
    # Two students are too few to learn from, and pytest restores the filters afterwards.
    warnings.simplefilter("ignore", mr.DataWarning)
    students = pd.DataFrame({"student_id": [1, 2]})
    colleges = pd.DataFrame({"college_id": ["A", "B"], "capacity": [1, 0]})
    choices = students.assign(college_id="A", rank=1)
    model = mr.fit(students, colleges, choices)
    for high_first, placed in ((True, 2), (False, 1)):
        settings = {
            "assign.priorities": choices.assign(merit=[10, 20]),
            "assign.priorities.rank": "merit",
            "assign.priorities.high_first": high_first,
        }
        chances = model.simulate(students, choices, draws=2, settings=settings).chances
        assert list(chances.query("placement == 1").student_id) == [placed]
