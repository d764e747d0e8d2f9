"""The command, Python and Rust get equal results from every stage."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from module import SETTINGS, assert_same, fitted, tables

import matchrank as mr

pytestmark = pytest.mark.filterwarnings("ignore::matchrank.DataWarning")
QUICK = SETTINGS | {"train": {"mode": "deterministic", "epochs": 1, "loss": "plackett-luce"}}
SWAPPED = {
    "students.id": "college_id",
    "students.ignore": ["name"],
    "colleges.id": "student_id",
    "preferences.student": "college_id",
    "preferences.college": "student_id",
    "train.mode": "deterministic",
}
# `examples/market.rs` has the same settings.
MARKET = {
    "colleges.label": "name",
    "colleges.capacity": "capacity",
    "train.mode": "deterministic",
    "score.completions": True,
    "demand.prospects": 100,
    "assign.blank": "drawn",
    "simulate.draws": 5,
}
SCENARIOS = """
[[simulate.scenario]]
name = "close 101"
close = [101]
[[simulate.scenario]]
name = "by rankings"
priorities = "rankings.parquet"
"""
TABLES = """features student_slices embeddings/students embeddings/colleges recommendations
completions mutual/students mutual/colleges metrics comparisons student_metrics demand prospects
assignment assignment_lists simulation/colleges simulation/summary simulation/chances
simulation/risks simulation/displaced simulation/backtest"""


def market():
    students, colleges, preferences = tables()
    students = students.head(600)
    pairs = students[["student_id", "gpa", "region"]].merge(
        colleges[["college_id", "region"]], how="cross"
    )
    opened = pairs[(pairs.student_id + pairs.college_id) % 7 > 0][["student_id", "college_id"]]
    merit = pairs.gpa.fillna(0) + (pairs.region_x == pairs.region_y)
    place = merit.groupby(pairs.college_id).rank(method="first", ascending=False).astype(int)
    preferences = preferences.merge(opened).query("student_id % 4 > 0")
    return {
        "students": students,
        "colleges": colleges.assign(capacity=colleges.capacity // 3),
        "preferences": preferences,
        "visits": preferences[::2].rename(columns={"rank": "visits"}),
        "open": opened,
        "rankings": pairs[["college_id", "student_id"]].assign(rank=place).query("rank <= 20"),
    }


def write_pipeline(file, names, keys, rest=""):
    sections = ("students", "colleges", "preferences")
    paths = {f"{x}.path": f"{name}.parquet" for x, name in zip(sections, names, strict=True)}
    keys = {"output": file.stem} | paths | keys
    file.write_text("".join(f"{x} = {json.dumps(y)}\n" for x, y in keys.items()) + rest)
    return file


def read(folder, name):
    path = folder / name
    return pq.read_table(path if path.is_dir() else f"{path}.parquet")


def test_the_command_python_and_rust_get_equal_results_from_every_stage(tmp_path, matchrank):
    given = {name: pa.table(x.reset_index(drop=True)) for name, x in market().items()}
    for name, table in given.items():
        pq.write_table(table, tmp_path / f"{name}.parquet")
    ours, theirs = ("students", "colleges", "preferences"), ("colleges", "students", "rankings")

    matchrank("run", write_pipeline(tmp_path / "swapped.toml", theirs, SWAPPED))
    paths = {"features.table": "visits.parquet", "eligibility.table": "open.parquet"}
    paths |= dict.fromkeys(("assign.priorities", "mutual.other"), "swapped/latest")
    matchrank("run", write_pipeline(tmp_path / "command.toml", ours, MARKET | paths, SCENARIOS))
    command = tmp_path / "command/latest"

    example = Path(shutil.which("matchrank")).with_name("examples") / "market"
    subprocess.run([example, tmp_path, rust := tmp_path / "rust"], check=True)

    frames = {"features.table": given["visits"], "eligibility.table": given["open"]}
    frames |= dict.fromkeys(
        ("assign.priorities", "mutual.other"), mr.fit(*map(given.get, theirs), SWAPPED)
    )
    frames["simulate.scenario"] = [
        {"name": "close 101", "close": [101]},
        {"name": "by rankings", "priorities": given["rankings"]},
    ]
    model = mr.fit(*map(given.get, ours), MARKET | frames)
    model.save(python := tmp_path / "python")
    results = model.run(given["students"], given["preferences"])

    # These hold the digests of the weights, the factors and the model of lists.
    for name in ("model/model.json", "model/lists.json"):
        assert len({(x / name).read_bytes() for x in (command, rust, python)}) == 1, name
    for name in TABLES.split():
        each = [read(command, name), read(rust, name), results.table(name)]
        each = [x.select([y for y in x.column_names if y != "run_id"]).to_pandas() for x in each]
        assert len(each[0]) > 0, name
        for other in each[1:]:
            pd.testing.assert_frame_equal(other, each[0], check_exact=True, obj=name)
    published = read(command, "scores").sort_by("student_id")["scores"].to_pylist()
    np.testing.assert_allclose(
        model.scores(given["students"]), np.array(published, float), atol=1e-5
    )


def test_a_new_intake_that_reuses_ids_does_not_get_the_fits_priorities(tmp_path):
    given = market()
    students, rankings = given["students"], given["rankings"]
    rankings.to_parquet(path := tmp_path / "rankings.parquet")
    for priorities in (rankings, path):
        keys = {"assign.priorities": priorities}
        model = mr.fit(students, given["colleges"], given["preferences"], QUICK | keys)
        stated = given["preferences"]
        assert len(model.simulate(students, stated, draws=2).summary) == 3
        with pytest.raises(mr.InputError, match=r"`assign\.priorities` does not apply"):
            model.simulate(students.assign(gpa=2.5), stated, draws=2)
        assert len(model.simulate(students.assign(gpa=2.5), stated, draws=2, settings=keys).summary)


@pytest.mark.parametrize("key", ["assign.priorities", "mutual.other"])
def test_a_swapped_model_serves_edited_profiles_but_not_a_new_intake_with_its_ids(key):
    given = market()
    students, colleges = given["students"], given["colleges"]
    swapped = mr.fit(colleges, students, given["rankings"], SWAPPED)
    model = mr.fit(students, colleges, given["preferences"], QUICK)
    edited = students.assign(gpa=students.gpa + 0.05)
    assert len(model.run(edited, settings={key: swapped}).table("recommendations")) == 6000
    intake = tables()[0][600:1200].assign(student_id=students.student_id.to_numpy())
    with pytest.raises(mr.InputError, match=f"`{key}` ranked other students"):
        model.run(intake, settings={key: swapped})


def test_a_run_in_memory_takes_another_similarity_but_no_other_split(sample):
    students, _, preferences = tables()
    run = mr.run(sample, {"train": QUICK["train"]})
    cosine = {"score.similarity": "cosine"}
    wanted = mr.run(sample, cosine | {"model": run, "output": "again"}).table("recommendations")
    assert wanted != run.table("recommendations")
    ours = run.model.run(pa.table(students), preferences, cosine).table("recommendations")
    assert ours["score"] == wanted["score"]
    with pytest.raises(mr.InputError, match="must stay the fit's"):
        run.model.run(students, preferences, {"split.test": 0.5})


def test_a_pickle_with_no_seats_forecasts_the_demand_that_its_fit_does():
    students, colleges, preferences = tables()
    keys = {"train": QUICK["train"], "colleges.label": "name", "demand": {}}
    model = mr.fit(students, colleges.drop(columns="capacity"), preferences, keys)
    early = preferences.query("student_id <= 100")
    ours, copied = (x.run(students, early) for x in (model, pickle.loads(pickle.dumps(model))))
    pd.testing.assert_frame_equal(copied.table("demand"), ours.table("demand"))


def test_only_a_fit_or_a_run_can_be_the_other_side(tmp_path, sample):
    fitted().save(tmp_path / "saved")
    with pytest.raises(mr.InputError, match="a saved model keeps no students"):
        fitted().run(tables()[0], settings={"mutual.other": mr.load(tmp_path / "saved")})
    with pytest.raises(mr.InputError, match="cannot build on a fit in memory"):
        mr.run(sample, {"mutual.other": fitted()})
    with pytest.raises(mr.InputError, match=r"`features\.table` takes a table"):
        fitted().run(tables()[0], settings={"features.table": fitted()})
    with pytest.raises(mr.InputError, match="there is no table 'demand'"):
        fitted().run(tables()[0]).table("demand")


def test_a_refitted_model_is_never_backtested_on_students_that_it_has_seen(sample, tmp_path):
    students, _, preferences = tables()
    keys = {"train": QUICK["train"] | {"refit": True}, "simulate": {"draws": 5}}
    run = mr.run(sample, keys)
    wanted, again = run.table("simulation/backtest"), {"simulate.draws": 5, "output": "again"}
    assert mr.run(sample, again | {"model": run}).table("simulation/backtest") == wanted
    assert (
        pa.table(run.model.simulate(students, preferences).backtest).to_pylist()
        == wanted.to_pylist()
    )
    run.model.save(tmp_path / "saved")
    of_saved = mr.run(sample, again | {"model": tmp_path / "saved"})
    assert "simulation/backtest.parquet" not in of_saved.manifest["files"]
    with pytest.raises(mr.InputError, match="no table 'metrics'"):
        run.model.run(students, preferences).table("metrics")

    before_refit = Path(run.folder) / "evaluated/model/model.json"
    before_refit.unlink()
    before_refit.write_text("{")
    with pytest.raises(mr.InputError, match=r"model\.json"):
        mr.run(sample, again | {"model": run})


def test_what_a_killed_save_left_is_gone_after_the_next_one(tmp_path):
    code = "import matchrank, pickle, sys; pickle.load(sys.stdin.buffer).save(sys.argv[1])"
    pickled = pickle.dumps(fitted())
    for attempt in range(20):
        folder = tmp_path / str(attempt)
        folder.mkdir()
        with subprocess.Popen([sys.executable, "-c", code, folder], stdin=subprocess.PIPE) as child:
            child.stdin.write(pickled)
            child.stdin.close()
            while not os.listdir(folder) and child.poll() is None:
                time.sleep(0.0005)
            child.send_signal(signal.SIGKILL)
        if "model" not in os.listdir(folder):
            break
    assert len(os.listdir(folder)) == 1
    fitted().save(folder)
    assert os.listdir(folder) == ["model"]


def test_of_two_saves_that_race_one_wins_and_the_other_is_a_conflict(tmp_path):
    model, start, outcomes = fitted(), threading.Barrier(2), set()

    def save(folder):
        start.wait()
        try:
            model.save(folder)
        except mr.Error as error:
            return type(error)

    with ThreadPoolExecutor(2) as pool:
        for folder in (tmp_path / str(at) for at in range(10)):
            ends = list(pool.map(save, [folder] * 2))
            assert ends.count(None) == 1 and os.listdir(folder) == ["model"]
            outcomes |= set(ends)
    # A save that starts after the other has ended is no race, and is refused as bad input.
    assert outcomes - {mr.InputError} == {None, mr.ConflictError}


def test_an_escape_character_in_a_scenarios_name_stays_text():
    result = fitted().simulate(tables()[0], scenarios={"name": "a\x1b[2Jb"}, draws=2)
    assert "a\\x1b[2Jb" in repr(result) and "\x1b" not in repr(result)


def test_a_duration_in_a_dict_is_read_as_in_a_frame():
    students, colleges, preferences = tables()
    students["commute"] = pd.to_timedelta(students.pop("gpa"), unit="h")
    model = mr.fit(students, colleges, preferences, QUICK)
    first = students.iloc[0].to_dict()
    for value in (
        first["commute"],
        first["commute"].to_numpy(),
        timedelta(seconds=first["commute"].total_seconds()),
    ):
        assert_same(model.recommend(first | {"commute": value}), model.recommend(students.head(1)))
