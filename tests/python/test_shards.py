"""The cluster's driver and tasks, with a stand-in for Spark."""

import json
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from deltalake import DeltaTable, write_deltalake
from markers import PLANTED, files_with_marker
from scheduler import assert_same_cohort, drive, manifest, ndcg, on_three_shards, table
from tables import plant_markers, sample_table, upload

KEYS = ["model", "split", "slice_column", "slice_value", "metric", "k"]


@pytest.fixture
def both_ways(matchrank, sample):
    """Runs on shards and on one machine, which must read the same cohort."""

    def run(*keys):
        flags = [f"--set={key}" for key in ("train.epochs=1", "train.loss=ranknet", *keys)]
        drive(sample, *flags)
        matchrank("run", sample, *flags, "--set=output=local")
        assert_same_cohort(*(sample.parent / name / "latest" for name in ("out", "local")))

    return run


def write(rows, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(rows, path)


@pytest.mark.parametrize("in_bucket", [False, True])
def test_subfolders_partitions_and_side_files(both_ways, sample, bucket, in_bucket):
    folder, students, choices = (
        sample.with_name("export"),
        *map(sample_table, ("students", "preferences")),
    )
    write(choices.slice(0, 4001), folder / "choices/a.parquet")
    write(choices.slice(4001), folder / "choices/late/b.parquet")
    (folder / "choices/schema.json").write_text("{}")
    for at, code in enumerate(["01067", "1067", "80331", "__HIVE_DEFAULT_PARTITION__"]):
        write(students.slice(500 * at, 500), folder / f"students/zip={code}/0.parquet")
    upload(bucket, folder)
    root = f"{bucket.url}/export" if in_bucket else folder
    both_ways(f"students.path={root}/students/*/*.parquet", f"preferences.path={root}/choices")
    features = pd.read_parquet(sample.parent / "out/latest/model/student_map.parquet").feature
    assert features.str.contains("01067").any()


def test_rare_types_and_parts_that_differ(both_ways, sample):
    students, rows = sample_table("students"), np.arange(2000)
    more = {
        "seen": pa.array(rows * 10**15 + 7, pa.timestamp("ns")),
        "school": pa.array([uuid.UUID(int=int(x % 5) << 120 | 255).bytes for x in rows], pa.uuid()),
        "wakes": pa.array(rows % 7 * 3600 * 10**6, pa.time64("us")),
        "height": pa.array((rows % 50).astype(np.float16)),
    }
    for name, column in more.items():
        students = students.append_column(name, column)
    narrow = students.set_column(0, "student_id", students["student_id"].cast(pa.int32()))
    write(narrow.slice(1), sample.parent / "parts/a.parquet")
    # One row, and so one shard, gives the whole table its type of ids and a further column.
    write(
        students.slice(0, 1).append_column("note", pa.array([1.5])),
        sample.parent / "parts/b.parquet",
    )
    both_ways("students.path=parts")


@pytest.mark.parametrize("in_bucket", [False, True])
def test_a_delta_table_after_an_overwrite_and_a_delete(both_ways, sample, bucket, in_bucket):
    folder, students = sample.with_name("delta"), sample_table("students")
    write_deltalake(folder, students.slice(0, 700), partition_by=["region"])
    write_deltalake(folder, students, partition_by=["region"], mode="overwrite")
    DeltaTable(folder).delete("student_id % 10 = 3")
    upload(bucket, folder)
    path = f"students.path={bucket.url}/delta" if in_bucket else "students.path=delta"
    for version, count in ([], 1800), (["students.version=0"], 700):
        both_ways(path, "preferences.unknown_ids=drop", "gate=false", *version)
        assert manifest(sample.parent / "out/latest")["cohort"]["students"] == count


def test_the_last_of_repeated_choices_is_the_last_in_the_table(both_ways, sample):
    choices = sample_table("preferences")
    turned = choices.set_column(2, "rank", pc.subtract(99, choices["rank"]))
    write(choices, sample.parent / "choices/a.parquet")
    write(turned.slice(0, 3000), sample.parent / "choices/b.parquet")
    both_ways("preferences.path=choices", "preferences.repeats=last")


def test_shards_that_would_read_a_csv_file_differently_are_refused(sample):
    students = sample_table("students").to_pandas().astype({"student_id": str})
    students.loc[2000] = students.loc[0].copy()
    students.loc[2000, "student_id"] = "late-1"
    students.to_csv(sample.with_name("students.csv"), index=False)
    assert "disagree on their type" in drive(sample, "--set=students.path=students.csv", code=2)


@pytest.mark.parametrize("name", ["cut", "ingest"])
@pytest.mark.parametrize("fault", ["lost", "doubled"])
def test_rows_that_go_astray_publish_nothing(sample, name, fault):
    for at, rows in enumerate([slice(0, 500), slice(500, None)]):
        write(sample_table("students")[rows], sample.parent / f"parts/{at}.parquet")

    pending = {name}

    def answer(request):
        done = on_three_shards(request)["done"]
        if "run" in request and json.loads(request["run"][0])["name"] in pending:
            pending.clear()
            done = done[1:] if fault == "lost" else [done[1], *done[1:]]
        return {"done": done}

    flags = ("--set=students.path=parts", "--set=preferences.unknown_ids=drop")
    log = drive(sample, *flags, answer=answer, code=1)
    assert ("answered" if fault == "lost" else "but their shards have") in log
    assert not (sample.parent / "out/latest.json").exists()


def test_a_table_that_changes_between_tasks_is_refused(sample):
    def answer(request):
        if "students" in request:
            write(sample_table("preferences").slice(9), sample.with_name("preferences.parquet"))
        return on_three_shards(request)

    assert "changed while it was read" in drive(sample, answer=answer, code=1)


def test_the_market_and_both_sides_are_those_of_one_machine(matchrank, sample):
    choices = sample_table("preferences").to_pandas()
    choices[choices.student_id % 5 > 0].to_parquet(sample.with_name("preferences.parquet"))
    scores = choices.assign(score=choices.student_id % 17).drop(columns="rank")
    scores.to_parquet(sample.with_name("scores.parquet"))
    keys = (
        "demand={}",
        "assign.priorities=scores.parquet",
        "simulate.draws=5",
        "mutual.other=scores.parquet",
        "simulate.scenario=[{name='closed', close=[101]}]",
    )
    flags = [f"--set={key}" for key in keys]
    drive(sample, *flags, "--set=train.epochs=2")
    matchrank("run", sample, *flags, "--set=output=again", "--set=model=out/latest")
    ours, again = (sample.parent / name / "latest" for name in ("out", "again"))
    for name in (
        "demand.parquet",
        "assignment.parquet",
        "simulation/colleges.parquet",
        "mutual/students",
    ):
        pd.testing.assert_frame_equal(pd.read_parquet(ours / name), pd.read_parquet(again / name))
    answer = json.loads(matchrank("recommend", ours, "--mutual", stdin='{"student_id": 7}').stdout)
    published = pd.read_parquet(ours / "mutual/students").query("student_id == 7").college_id
    assert [x["college_id"] for x in answer["recommendations"]] == published.tolist()


def test_a_refit_learns_from_the_held_out_students(matchrank, sample):
    flags = ("--set=train.epochs=6", "--set=train.loss=plackett-luce", "--set=train.refit=true")
    drive(sample, *flags)
    matchrank("run", sample, *flags, "--set=output=local")
    ours, local = (sample.parent / name / "latest" for name in ("out", "local"))
    counts = (pd.read_parquet(x / "model/personal.parquet").counts for x in (ours, local))
    np.testing.assert_allclose(*(np.concatenate(list(x)) for x in counts), rtol=1e-4)
    matchrank("run", sample, "--set=output=again", "--set=model=out/latest")
    again = sample.parent / "again/latest"
    assert ndcg(again) > ndcg(ours)
    pd.testing.assert_frame_equal(
        *(table(x, "recommendations", ["student_id", "rank"]) for x in (ours, again))
    )


def test_shards_score_and_evaluate_as_one_machine_does(matchrank, sample):
    for name in ("students", "colleges", "preferences"):
        rows = pd.read_parquet(sample.with_name(f"{name}.parquet"))
        years = pd.concat([rows.assign(year=2024), rows.assign(year=2025)], ignore_index=True)
        years.to_parquet(sample.with_name(f"{name}.parquet"))
    keys = ("period=year", "evaluate.slices=['gpa','region']", "score.completions=true")
    flags = [f"--set={key}" for key in keys]
    drive(sample, *flags, "--set=train.epochs=2")
    matchrank("run", sample, *flags, "--set=output=again", "--set=model=out/latest")
    matchrank("run", sample, *flags, "--set=output=local")
    ours, again, local = (sample.parent / name / "latest" for name in ("out", "again", "local"))

    for name in ("recommendations", "completions"):
        pd.testing.assert_frame_equal(
            *(table(x, name, ["student_id", "rank"]) for x in (ours, again))
        )
    metrics = (table(x, "metrics.parquet", KEYS).drop(columns="run_id") for x in (ours, again))
    pd.testing.assert_frame_equal(*metrics)
    counts = (pd.read_parquet(x / "model/personal.parquet").counts for x in (ours, local))
    np.testing.assert_allclose(*(np.concatenate(list(x)) for x in counts), rtol=1e-4)
    assert manifest(ours)["portrait"]["rows"] == manifest(local)["portrait"]["rows"]
    assert manifest(ours)["pairs"] == manifest(local)["pairs"]
    for student in "345":
        matchrank("explain", ours, student, "104")


def test_shards_read_sets_and_text_and_the_driver_chooses_the_loss(matchrank, tmp_path):
    jobs, pipeline = ROOT / "pipelines/jobs", tmp_path / "pipeline.toml"
    for name in ("seekers", "vacancies", "applications"):
        rows = pd.read_csv(jobs / f"{name}.csv")
        if "seeker" in rows:
            rows["seeker"] = rows.seeker.str[1:].astype(int)
        if "skills" in rows:
            rows["skills"] = rows.skills.str.split("; ")
        rows.to_parquet(tmp_path / f"{name}.parquet")
    text = (jobs / "pipeline.toml").read_text().replace(".csv", ".parquet").replace("[demand]", "")
    pipeline.write_text(text.replace("../../out/jobs", "out"))
    drive(pipeline, "--set=train.epochs=6")
    matchrank("run", pipeline, "--set=output=again", "--set=model=out/latest")
    matchrank("run", pipeline, "--set=output=local")
    ours, again, local = (tmp_path / name / "latest" for name in ("out", "again", "local"))
    best = (table(x, "recommendations", ["student_id", "rank"]) for x in (ours, again))
    pd.testing.assert_frame_equal(*best)
    assert manifest(ours)["training"]["race"] and ndcg(ours) > 0.95 * ndcg(local)
    assert "skills has cloud" in matchrank("explain", ours, "1", "V41").stdout


def test_a_warning_from_every_shard_is_given_once(matchrank, sample):
    choices = pd.read_parquet(sample.with_name("preferences.parquet"))
    choices.loc[:40, "college_id"] = 999
    choices.to_parquet(sample.with_name("preferences.parquet"))
    drive(sample, "--set=preferences.unknown_ids=drop", "--set=train.epochs=1")
    run = manifest(sample.parent / "out/latest")
    assert run["cohort"]["dropped_choices"] == 41
    assert ["41 choice(s)" in warning for warning in run["warnings"]] == [True]


def test_tuning_goes_on_past_a_shard_that_diverges(matchrank, sample):
    flags = ("--tune", "--set=train.epochs=1", "--set=train.learning_rate=1")
    drive(sample, *flags)
    trials = pd.read_parquet(sample.parent / "out/latest/trials.parquet")
    assert trials.validation_ndcg.isna().any() and trials.chosen.sum() == 1


def test_a_path_inside_a_delta_table_is_refused_before_any_task(sample, bucket):
    bucket.put("delta/0.parquet", b"unread")
    bucket.put("delta/_delta_log/0.json", b"{}")
    flag = f"--set=students.path={bucket.url}/delta/*.parquet"
    assert "Delta table" in drive(sample, flag, answer=None, code=2)
    assert not any(method == "GET" and "0.parquet" in path for method, path, _ in bucket.proxy.seen)


def test_shards_publish_to_a_bucket_night_after_night(matchrank, sample, bucket):
    output = bucket.url.replace("s3:", "s3a:")
    keys = (f"output={output}/out", "gate={}", "train.warm_start=true", "train.epochs=3")
    for night in ("first", "second"):
        drive(sample, f"--run-id={night}", *(f"--set={key}" for key in keys))
    run = bucket.latest()
    assert run["training"]["started_from"] == "first" and run["gate"]["published_ndcg"]
    assert not bucket.names("out/cache")


@pytest.mark.parametrize("reading", ["ignore", "columns", "model"])
def test_the_exchange_holds_no_unused_column(matchrank, sample, reading):
    flags = plant_markers(sample, as_csv=reading == "ignore")
    if reading == "model":
        matchrank("run", sample, *flags, f"--set=students.ignore={PLANTED}", "--set=output=first")
    flags.append(
        {
            "ignore": f"--set=students.ignore={PLANTED}",
            "columns": "--set=students.columns=['gpa', 'interest']",
            "model": "--set=model=first/latest",
        }[reading]
    )
    searched = []

    def answer(request):
        reply = on_three_shards(request)
        for exchange in sample.parent.glob("out/cache/exchange-*"):
            searched.extend(exchange.glob("files/*"))
            assert files_with_marker(exchange) == []
        return reply

    drive(sample, *flags, answer=answer)
    assert len(searched) > 20 and files_with_marker(sample.parent / "out") == []
    matchrank("run", sample, *flags, "--set=output=local")
    assert_same_cohort(
        *(sample.parent / x / "latest" for x in ("out", "local")), reading != "model"
    )


def test_shards_keep_what_unused_columns_tell_of_a_table(both_ways, sample):
    students = sample_table("students").to_pandas()
    # Only the ignored column shows that the comma is a decimal mark.
    students["gpa"] = students.gpa.map(lambda x: f"{x:.3f}".replace(".", ","))
    students = students.drop(columns="income").assign(height="1,5")
    students.to_csv(sample.with_name("students.csv"), sep=";", index=False)
    keys = ("students.path=students.csv", "students.ignore=['height']")
    both_ways(*keys)

    flags = [f"--set={key}" for key in keys]
    with sample.with_name("students.csv").open("a") as file:
        file.write(";" * (len(students.columns) - 1) + "1,6\n")
    assert "have no id" in drive(sample, *flags, code=2)

    pairs = sample_table("preferences").to_pandas().drop(columns="rank")
    pairs.assign(state=np.where(pairs.index % 3, "in", "out")).to_csv(
        sample.with_name("open.csv"), index=False
    )
    assert "`state` is not used" in drive(sample, "--set=eligibility.table=open.csv", code=2)


def test_the_default_gate_stops_shuffled_lists(sample):
    flags = ("--set=train.epochs=2", "--set=train.loss=plackett-luce")
    drive(sample, *flags)
    choices = sample_table("preferences").to_pandas()
    choices["student_id"] = np.random.default_rng(0).permutation(2000)[choices.student_id - 1] + 1
    choices.to_parquet(sample.with_name("preferences.parquet"))
    assert "unchanged validation students" in drive(sample, *flags, code=3)
