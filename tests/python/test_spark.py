"""The Spark job, on two executor processes."""

import contextlib
import functools
import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from conftest import ROOT
from logs import clock, ndcgs, ranked, students
from markers import PLANTED, files_with_marker
from scheduler import assert_same_cohort, drive, manifest, ndcg, table
from tables import plant_markers

LOOPBACK = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


@pytest.fixture
def submit(sample, monkeypatch):
    """Runs the job on the sample's pipeline file, and returns its log and what it printed."""
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_WORKER_DIR", str(sample.with_name("workers")))

    def call(
        *flags,
        code=0,
        on_line=lambda job, line: None,
        script=ROOT / "pipelines/spark/job.py",
        options=(),
    ):
        settings = [f"--conf={key}={value}" for key, value in LOOPBACK.items()]
        command = ["spark-submit", *settings, *options, script, sample, *flags]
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


def test_a_log_on_spark_gives_one_machines_recommendations(submit, board):
    # The board's pipeline file replaces the sample's, which `submit` runs.
    local = board.put(students=students()).run({"output": "local"})
    board.write()
    submit("--shards=3")
    ours = board.folder / "out/latest"
    assert clock(ours) == clock(local) and ndcgs(ours) == pytest.approx(ndcgs(local))
    for name in ("recommendations", "backtest"):
        pd.testing.assert_frame_equal(ranked(ours, name), ranked(local, name), check_exact=True)
    request = {"student_id": "person0001", "choices": [130]}
    assert board.rankings(ours, request) == board.rankings(local, request)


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
    assert "(row 8)" in log
    outcome = json.loads((sample.parent / "out/outcome.json").read_text())
    assert outcome["exit_code"] == 2 and "`999999`" in outcome["error"]
    assert "runs on one machine only" in submit("--set=evaluate.folds=2", code=2)


def test_spark_copies_no_ignored_column(submit, sample):
    # This copy of the job keeps what the exchange holds after each round of tasks.
    job, replying = sample.with_name("job.py"), "print(json.dumps(reply)"
    keeping = "shutil.copytree('out/cache', 'kept', dirs_exist_ok=True); "
    text = (ROOT / "pipelines/spark/job.py").read_text()
    job.write_text(text.replace(replying, keeping + replying))
    submit(*plant_markers(sample), f"--set=students.ignore={PLANTED}", "--shards=2", script=job)
    assert len(list(sample.parent.glob("kept/exchange-*/files/*"))) > 20
    assert [files_with_marker(sample.parent / name) for name in ("kept", "out")] == [[], []]


def test_a_shipped_binary_serves_a_driver_and_executors_with_no_home(
    submit, sample, bucket, monkeypatch
):
    # As in cluster deploy mode: the only binary is a copy in the working folder, without its mode.
    shutil.copyfile(shutil.which("matchrank"), sample.with_name("matchrank"))
    job = sample.with_name("job.py")
    text = (ROOT / "pipelines/spark/job.py").read_text()
    job.write_text(text.replace("find_program() or", "None or"))
    monkeypatch.setenv("HOME", "/proc/no-home")
    monkeypatch.delenv("XDG_CACHE_HOME")
    keys = (
        f"output={bucket.url}/out",
        "train.epochs=1",
        "train.refit=true",
        "simulate.draws=3",
        "demand={}",
        "assign={}",
    )
    submit(
        "--run-id=night",
        *(f"--set={key}" for key in keys),
        script=job,
        options=["--files=matchrank"],
    )
    assert {"assignment.parquet", "demand.parquet", "simulation/summary.parquet"} < set(
        bucket.latest()["files"]
    )
    outcome = {"format_version": 1, "run_id": "night", "exit_code": 0, "error": None}
    assert json.loads(bucket.get("out/outcome.json")) == outcome


def test_every_tools_export_gives_the_cohort_of_one_machine(matchrank, tmp_path, monkeypatch):
    from pyspark.sql import SparkSession

    forms = Path(os.environ.get("MATCHRANK_FORMS", ROOT.parent / "shared/forms"))
    if not forms.is_dir():
        pytest.skip(f"{forms} is absent")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    job = runpy.run_path(ROOT / "pipelines/spark/job.py")
    flags = SimpleNamespace(shards=2, sample=1000, program=shutil.which("matchrank"))
    pipelines = sorted(forms.resolve().glob("*/pipeline.toml"))
    assert len(pipelines) > 20
    with SparkSession.builder.config(
        map=LOOPBACK | {"spark.master": "local[2]"}
    ).getOrCreate() as spark:
        spark.sparkContext.addFile(flags.program)
        for pipeline in pipelines:
            ours, local = (tmp_path / pipeline.parent.name / x for x in ("spark", "local"))
            keys = ("--set=train.epochs=1", "--set=train.loss=ranknet")
            drive(
                pipeline,
                *keys,
                f"--set=output={ours}",
                answer=lambda x: job["answer"](spark, x, flags),
            )
            matchrank("run", pipeline, *keys, f"--set=output={local}")
            assert_same_cohort(ours / "latest", local / "latest")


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
