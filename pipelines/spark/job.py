"""Runs a pipeline on Spark:  spark-submit pipelines/spark/job.py PIPELINE [FLAG]...

Spark cuts the tables into shards by student, and runs the rounds of tasks that matchrank's
driver asks for. Flags other than those below go to matchrank, as in `matchrank run`.
"""

import argparse
import importlib.util
import json
import math
import os
import re
import shutil
import subprocess
import sys
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkFiles
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.types import NumericType

STUDENTS_A_SHARD = 250_000
LEAST_A_SHARD = 100
SHARD = "matchrank_shard"
DRAWS = 1 << 30
# Runs the command in the wheel's extension module, which needs no other file of the package.
RUN_MODULE = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import _native; "
    "sys.exit(_native.command_line(sys.argv))"
)


class BadInput(Exception):
    pass


def for_spark(path: str) -> str:
    return re.sub("^s3a?://", "s3a://", path, flags=re.I) if "://" in path else f"file:{path}"


def folded(name: str) -> str:
    return re.sub(r"[ \-]", "_", name.strip().lower())


def read(spark: SparkSession, path: str, student: str) -> tuple[DataFrame, Column]:
    """A table, and a key that all spellings of a student's id share: 7, 7.0 and "007"."""
    try:
        table = spark.read.option("mergeSchema", True).parquet(for_spark(path))
    except (PySparkException, Py4JError) as cause:
        raise BadInput(f"{path}: Spark cannot read it as Parquet: {summary(cause)}") from cause
    fields = [field for field in table.schema if folded(field.name) == folded(student)]
    if not fields:
        raise BadInput(f"{path}: there is no column `{student}`; check the pipeline file")
    field = max(fields, key=lambda field: field.name == student)
    ids = table["`" + field.name.replace("`", "``") + "`"]
    if isinstance(field.dataType, NumericType):
        ids = f.coalesce(ids.try_cast("decimal(38,9)").cast("string"), ids.cast("string"))
    return table, f.regexp_replace(ids.cast("string"), r"^[\s+0]+|(\.0*)?\s*$", "")


def cut(
    spark: SparkSession, tables: list[list[str]], into: str, flags: argparse.Namespace
) -> dict[str, Any]:
    """Puts all of a student's rows in one shard, and some students in the sample too."""
    keyed = [read(spark, path, student) for path, student in tables]
    students = keyed[0][0].count()
    cores = spark.sparkContext.defaultParallelism
    shards = flags.shards or max(cores, math.ceil(students / STUDENTS_A_SHARD))
    shards = max(1, min(shards, students // LEAST_A_SHARD))
    for at, (table, key) in enumerate(keyed):
        sharded = table.withColumn(SHARD, f.pmod(f.xxhash64(key), f.lit(shards)))
        sharded.repartition(shards, SHARD).write.partitionBy(SHARD).parquet(
            for_spark(f"{into}/shards-{at}")
        )
        draw = f.pmod(f.xxhash64(key, f.lit("sample")), f.lit(DRAWS))
        sample = table.where(draw < DRAWS * flags.sample / max(students, 1))
        sample.repartition(1).write.parquet(for_spark(f"{into}/sample-{at}"))
    return {
        "sample": [f"{into}/sample-{at}" for at in range(len(tables))],
        "shards": [
            [f"{into}/shards-{at}/{SHARD}={shard}" for at in range(len(tables))]
            for shard in range(shards)
        ],
    }


def find_program() -> str | None:
    """The binary, or where the command is the wheel's script, the extension module behind it."""
    command = shutil.which("matchrank")
    if command is not None:
        with open(command, "rb") as file:
            if file.read(2) != b"#!":
                return command
    module = importlib.util.find_spec("matchrank") and importlib.util.find_spec("matchrank._native")
    return module.origin if module else command


def command_of(program: str) -> list[str]:
    is_module = program.endswith(".so")
    return [sys.executable, "-c", RUN_MODULE, os.path.dirname(program)] if is_module else [program]


def work(program: str, task: str, threads: str) -> Any:
    """On an executor. An exception makes Spark try again, here or elsewhere."""
    command = command_of(SparkFiles.get(os.path.basename(program)))
    done = subprocess.run(
        [*command, "shard", "work", "--threads", threads],
        input=task,
        capture_output=True,
        encoding="utf-8",
        check=False,
        # Spark clears this folder, even after a task that was killed.
        env={**os.environ, "TMPDIR": SparkFiles.getRootDirectory()},
    )
    if done.returncode != 0:
        raise RuntimeError(f"matchrank ended with {done.returncode}: {done.stderr.strip()}")
    return json.loads(done.stdout)


def summary(cause: Exception) -> str:
    """Without Java's stack."""
    lines = [line for line in str(cause).splitlines() if line and not line[0].isspace()]
    return next((line for line in lines if "matchrank ended" in line), " ".join(lines[:2]))


def answer(
    spark: SparkSession, request: dict[str, Any], flags: argparse.Namespace
) -> dict[str, Any]:
    try:
        if "cut" in request:
            return {"done": cut(spark, request["cut"], request["into"], flags)}
        threads = spark.sparkContext.getConf().get("spark.task.cpus", "1")
        tasks = spark.sparkContext.parallelize(request["run"], len(request["run"]))
        return {"done": tasks.map(lambda task: work(flags.program, task, threads)).collect()}
    except BadInput as problem:
        return {"bad_input": str(problem)}
    except (PySparkException, Py4JError) as cause:
        return {"failed": summary(cause)}


def start_spark(program: str) -> SparkSession:
    builder = SparkSession.builder.appName("matchrank")
    # The default, INT96, is deprecated, and cannot hold every date.
    spark = builder.config(
        "spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS"
    ).getOrCreate()
    spark.sparkContext.addFile(program)
    return spark


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give a number from 1 up")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--shards", type=count, help=f"default: one a core, of up to {STUDENTS_A_SHARD:,} students"
    )
    parser.add_argument(
        "--sample", type=count, default=300_000, help="how many students the driver reads"
    )
    flags, others = parser.parse_known_args()
    flags.program = find_program()
    if flags.program is None:
        parser.error("put matchrank on the driver's PATH")

    command, spark = [*command_of(flags.program), "shard", "drive", *others], None
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as driver:
        assert driver.stdin and driver.stdout
        for line in driver.stdout:
            if line.startswith("request "):
                # Started late, so that a bad pipeline file fails at once.
                spark = spark or start_spark(flags.program)
                reply = answer(spark, json.loads(line.removeprefix("request ")), flags)
                print(json.dumps(reply), file=driver.stdin, flush=True)
            else:
                print(line, end="")
    if spark:
        spark.stop()
    return driver.returncode


if __name__ == "__main__":
    sys.exit(main())
