"""A stand-in for Spark, and ways to compare its runs with those of one machine."""

import json
import subprocess

import pandas as pd


def work(task):
    """Every task runs twice, as Spark's may."""
    command = ["matchrank", "shard", "work", "--threads=1"]
    first, second = (subprocess.check_output(command, input=task, text=True) for _ in range(2))
    assert first == second
    return json.loads(first)


def on_three_shards(request):
    if "students" in request:
        return {"done": {"shards": 3, "sample": 10_000}}
    return {"done": [*map(work, request["run"])]}


def drive(pipeline, *flags, answer=on_three_shards, code=0):
    """Returns the driver's messages."""
    command, log = ["matchrank", "shard", "drive", pipeline, *flags], ""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as driver:
        for line in driver.stdout:
            if line.startswith("request "):
                reply = answer(json.loads(line.removeprefix("request ")))
                print(json.dumps(reply), file=driver.stdin, flush=True)
            else:
                log += line
    assert driver.returncode == code, log
    return log


def manifest(run):
    return json.loads((run / "manifest.json").read_text())


def ndcg(run):
    metrics = pd.read_parquet(run / "metrics.parquet")
    wanted = "model == 'matchrank' & split == 'test' & metric == 'ndcg' & k == 10"
    return metrics[metrics.slice_column.isna()].query(wanted).value.item()


def table(run, name, keys):
    return pd.read_parquet(run / name).sort_values(keys, ignore_index=True)


def assert_same_cohort(ours, local, has_pairs=True):
    """The same students, features, slices and pairs, with ids of the same type."""
    pairs = ["student_id", "college_id", "other_id"]
    tables = [("features", ["id"]), ("student_slices", ["student_id"])]
    for name, keys in tables + [("pairs", pairs)] * has_pairs:
        pd.testing.assert_frame_equal(
            table(ours, name, keys), table(local, name, keys), obj=f"{ours}/{name}"
        )
    for key in ("cohort", "portrait"):
        assert manifest(ours)[key] | {"shards": 0} == manifest(local)[key] | {"shards": 0}, ours
