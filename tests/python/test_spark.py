"""The Spark job, on two executor processes; and its driver, with a stand-in for Spark."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

LOOPBACK = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}
KEYS = ["model", "split", "slice_column", "slice_value", "metric", "k"]


@pytest.fixture
def submit(sample, monkeypatch):
    """Runs the job on the sample's pipeline file, and returns its log and what it printed."""
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_WORKER_DIR", str(sample.with_name("workers")))

    def call(
        *flags, code=0, on_line=lambda job, line: None, script=ROOT / "pipelines/spark/job.py"
    ):
        settings = [f"--conf={key}={value}" for key, value in LOOPBACK.items()]
        command = ["spark-submit", *settings, script, sample, *flags]
        pipes, log = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}, ""
        with subprocess.Popen(command, text=True, cwd=sample.parent, **pipes) as job:
            for line in job.stdout:
                log += line
                on_line(job, line)
        assert job.returncode == code, log[-5000:]
        return log

    return call


def executors(pid):
    """Those that descend from our own process."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if b"CoarseGrainedExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes():
            yield pid
            return
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for child in children.read_text().split():
                    yield from executors(int(child))


def kill_an_executor(job, line):
    if line.startswith("train: epoch 2:"):
        os.kill(next(executors(job.pid)), signal.SIGKILL)


def manifest(run):
    return json.loads((run / "manifest.json").read_text())


def ndcg(run):
    metrics = pd.read_parquet(run / "metrics.parquet")
    wanted = "model == 'matchrank' & split == 'test' & metric == 'ndcg' & k == 10"
    return metrics[metrics.slice_column.isna()].query(wanted).value.item()


def table(run, name, keys):
    return pd.read_parquet(run / name).sort_values(keys, ignore_index=True)


def test_a_run_on_spark_is_an_ordinary_run(matchrank, submit, sample):
    latest = sample.parent / "out/latest"
    # Ids of another type and spelling must still meet their profiles.
    choices = pd.read_parquet(sample.with_name("preferences.parquet"))
    choices["STUDENT_ID"] = choices.pop("student_id").map("{:06}".format)
    choices.to_parquet(sample.with_name("preferences.parquet"))
    matchrank("run", sample, "--run-id=local")
    local = latest.resolve()
    flags = ("--shards=3", "--sample=1500", "--run-id=spark", "--set=train.epochs=8")
    assert "Lost executor" in submit(*flags, on_line=kill_an_executor)

    assert manifest(latest)["cohort"]["splits"] == manifest(local)["cohort"]["splits"]
    keys = ["student_id", "college_id", "other_id"]
    pd.testing.assert_frame_equal(table(latest, "pairs", keys), table(local, "pairs", keys))
    assert ndcg(latest) > 0.95 * ndcg(local)
    assert not list(sample.parent.glob("out/cache/exchange*"))
    assert "recommendations" in matchrank("recommend", latest, stdin="{}").stdout
    assert matchrank("compare", local, latest).stderr == ""
    matchrank("rollback", sample)
    matchrank("rollback", sample, "spark")
    assert latest.resolve().name == "spark"


def test_bad_input_on_one_shard_publishes_nothing(submit, sample, monkeypatch):
    # This one takes the wheel's job, which must ship the module in place of a binary.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    submit = functools.partial(submit, script=files("matchrank") / "spark_job.py")
    choices = pd.read_parquet(sample.with_name("preferences.parquet"))
    choices.loc[7, "student_id"] = 999_999
    choices.to_parquet(sample.with_name("preferences.parquet"))
    log = submit("--shards=2", "--sample=500", code=2)
    assert f"of {sample.with_name('preferences.parquet')}: column `student_id`" in log
    assert "`999999`" in log and not (sample.parent / "out/latest").exists()
    assert "[assign] runs on one machine only" in submit("--set=assign={}", code=2)


@pytest.mark.parametrize("shards", [2, 16])
def test_lithuania_comes_within_two_percent(matchrank, submit, sample, use_cohort, shards):
    use_cohort("lithuania")
    flags = [f"--set={side}.location=['lat','lon']" for side in ("students", "colleges")]
    flags += ["--set=train.mode=deterministic", "--set=score.matrix=false"]
    matchrank("run", sample, *flags, "--set=output=local")
    assert "Lost executor" in submit(f"--shards={shards}", *flags, on_line=kill_an_executor)
    ours, local = (ndcg(sample.parent / name / "latest") for name in ("out", "local"))
    epochs = [
        manifest(sample.parent / x / "latest")["training"]["epochs"] for x in ("out", "local")
    ]
    print(f"{shards} shards: {ours:.4f}, and on one machine {local:.4f}; epochs {epochs}")
    assert ours >= 0.98 * local


def test_pyspark_reads_every_table(matchrank, sample, monkeypatch):
    from pyspark.sql import SparkSession

    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    more = (
        "demand={}",
        "assign={}",
        "score.completions=true",
        "features.same=[['region','region']]",
    )
    matchrank("run", sample, "--tune", *(f"--set={key}" for key in more))
    files = (sample.parent / "out/latest").resolve().rglob("*.parquet")
    tables = {file.parent if file.name.startswith("part-") else file for file in files}
    assert len(tables) >= 20
    with SparkSession.builder.config(
        map=LOOPBACK | {"spark.master": "local"}
    ).getOrCreate() as spark:
        for path in tables:
            ours, theirs = spark.read.parquet(str(path)), pd.read_parquet(path)
            assert (ours.columns, len(ours.collect())) == (list(theirs), len(theirs)), path


def drive(matchrank, pipeline, put, *flags):
    """Stands in for Spark, with three shards. Every task runs twice."""

    def cut(tables, into):
        for at, (path, student) in enumerate(tables):
            rows = pd.read_parquet(path)
            put(f"{into}/{at}-all", rows.to_parquet())
            for shard in range(3):
                put(f"{into}/{at}-{shard}", rows[rows[student] % 3 == shard].to_parquet())
        names = [[f"{into}/{at}-{x}" for at in range(len(tables))] for x in ("all", 0, 1, 2)]
        return {"sample": names[0], "shards": names[1:]}

    def work(task):
        first, second = (matchrank("shard", "work", "--threads=1", stdin=task) for _ in range(2))
        assert first.stdout == second.stdout
        return json.loads(first.stdout)

    command, pipe = ["matchrank", "shard", "drive", pipeline, *flags], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as driver:
        for line in filter(lambda line: line.startswith("request "), driver.stdout):
            asked = json.loads(line.removeprefix("request "))
            done = (
                cut(asked["cut"], asked["into"]) if "cut" in asked else [*map(work, asked["run"])]
            )
            print(json.dumps({"done": done}), file=driver.stdin, flush=True)
    assert driver.returncode == 0


def put_here(path, content):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(content)


def test_shards_score_and_evaluate_as_one_machine_does(matchrank, sample):
    for name in ("students", "colleges", "preferences"):
        rows = pd.read_parquet(sample.with_name(f"{name}.parquet"))
        years = pd.concat([rows.assign(year=2024), rows.assign(year=2025)], ignore_index=True)
        years.to_parquet(sample.with_name(f"{name}.parquet"))
    keys = ("period=year", "evaluate.slices=['gpa','region']", "score.completions=true")
    flags = [f"--set={key}" for key in keys]
    drive(matchrank, sample, put_here, *flags, "--set=train.epochs=2")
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
    drive(matchrank, pipeline, put_here, "--set=train.epochs=6")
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
    drive(matchrank, sample, put_here, "--set=preferences.unknown_ids=drop", "--set=train.epochs=1")
    run = manifest(sample.parent / "out/latest")
    assert run["cohort"]["dropped_choices"] == 41
    assert ["41 choice(s)" in warning for warning in run["warnings"]] == [True]


def test_tuning_goes_on_past_a_shard_that_diverges(matchrank, sample):
    flags = ("--tune", "--set=train.epochs=1", "--set=train.learning_rate=1")
    drive(matchrank, sample, put_here, *flags)
    trials = pd.read_parquet(sample.parent / "out/latest/trials.parquet")
    assert trials.validation_ndcg.isna().any() and trials.chosen.sum() == 1


def test_a_delta_table_is_refused_before_spark_reads_it(matchrank, sample, bucket):
    bucket.put("delta/0.parquet", b"unread")
    bucket.put("delta/_delta_log/0.json", b"{}")
    flag = f"--set=students.path={bucket.url}/delta/*.parquet"
    assert "Delta table" in matchrank("shard", "drive", sample, flag, code=2).stderr
    assert not any(method == "GET" and "0.parquet" in path for method, path, _ in bucket.proxy.seen)


def test_shards_publish_to_a_bucket_night_after_night(matchrank, sample, bucket):
    def put(url, content):
        bucket.put(url.removeprefix(f"{bucket.url}/"), content)

    output = bucket.url.replace("s3:", "s3a:")
    keys = (f"output={output}/out", "gate={}", "train.warm_start=true", "train.epochs=3")
    for night in ("first", "second"):
        drive(matchrank, sample, put, f"--run-id={night}", *(f"--set={key}" for key in keys))
    run = bucket.latest()
    assert run["training"]["started_from"] == "first" and run["gate"]["published_ndcg"]
    assert not bucket.names("out/cache")
