"""The sample's tables, and the scores that they give."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from conftest import ROOT
from markers import planted

TABLES = ("students", "colleges", "preferences")


def sample_table(name):
    return pq.read_table(ROOT / f"data/{name}.parquet")


def run(matchrank, sample, *keys, code=0):
    # `init` proposes a pair feature, which the sample's own pipeline file lacks.
    keys = ("train.mode=deterministic", "train.epochs=2", "features.same=[]", *keys)
    flags = (f"--set={key}" for key in keys)
    return matchrank("run", sample, "--json", "--accept", *flags, code=code)


def scores(matchrank, sample, *keys):
    run_id = json.loads(run(matchrank, sample, *keys).stdout)["run_id"]
    table = pd.read_parquet(sample.parent / "out/runs" / run_id / "scores")
    return np.stack(table.sort_values("student_id").scores)


def refusal(matchrank, sample, *keys):
    return run(matchrank, sample, *keys, code=2).stderr


def upload(bucket, folder):
    for file in folder.rglob("*"):
        if file.is_file():
            bucket.put(str(file.relative_to(folder.parent)), file.read_bytes())


def plant_markers(pipeline, as_csv=False):
    """Puts marked columns in each table that names students, and returns the flags."""
    students, choices = (sample_table(name).to_pandas() for name in ("students", "preferences"))
    pairs = students[["student_id"]].merge(pd.DataFrame({"college_id": range(101, 161)}), "cross")
    tables = {"students.path": students, "preferences.path": choices, "eligibility.table": pairs}
    flags = ["--set=train.epochs=1", "--set=train.loss=ranknet"]
    for key, frame in tables.items():
        file = pipeline.with_name(f"{key}.{'csv' if as_csv else 'parquet'}")
        (planted(frame).to_csv if as_csv else planted(frame).to_parquet)(file, index=False)
        flags.append(f"--set={key}={file}")
    return flags
