"""The million students of `students`, on two Spark executors of one core and on two threads."""

import json
import os
import shutil
from pathlib import Path

import stated
from cohorts import write_dense
from command import ROOT, Done, binary, run
from command import measure as call
from results import Results
from students import COLLEGES, KEYS, STUDENTS, stages

LOOPBACK = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
EPOCHS = 3


def measure(results: Results, scratch: Path) -> None:
    pipeline = write_dense(scratch, STUDENTS, COLLEGES, KEYS | {"train.epochs": EPOCHS})
    # The job looks for the command by its name, which the last release's file need not have.
    (scratch / "bin").mkdir()
    shutil.copy(binary(), scratch / "bin" / "matchrank")
    path = f"PATH={scratch / 'bin'}:{os.environ['PATH']}"
    settings = [f"--conf={key}={value}" for key, value in LOOPBACK.items()]
    submit = ["/usr/bin/env", path, "SPARK_LOCAL_IP=127.0.0.1", "spark-submit", *settings]
    job = call(*submit, ROOT / "pipelines/spark/job.py", pipeline, "--json")
    # spark-submit mixes the job's messages into its output.
    manifest = json.JSONDecoder().raw_decode(job.output, job.output.index("{\n"))[0]
    runs = {
        "Spark, 4 shards": Done(job.seconds, 0, json.dumps(manifest)),
        "one process": run(pipeline),
    }
    for tool, done in runs.items():
        note = f"{stages(done)}; validation NDCG@10 {done.manifest['validation']['ndcg']:.4f}"
        results.add(f"{EPOCHS} epochs, 1,000,000 students", tool, done.seconds, note=note)
    for figure, done in zip((stated.SPARK, stated.ONE_PROCESS), runs.values(), strict=True):
        results.hold(figure, done.manifest["validation"]["ndcg"])
