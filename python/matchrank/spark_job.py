"""Runs a pipeline on Spark:  spark-submit pipelines/spark/job.py PIPELINE [FLAG]...

Spark runs the rounds of tasks that matchrank's driver asks for, and reads no table itself.
Flags other than those below go to matchrank, as in `matchrank run`.
"""

import argparse
import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkFiles
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

STUDENTS_A_SHARD = 250_000
LEAST_A_SHARD = 100
# Runs the command in the wheel's extension module, which needs no other file of the package.
RUN_MODULE = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import _native; "
    "sys.exit(_native.command_line(sys.argv))"
)


def sizes(students: int, cores: int, flags: argparse.Namespace) -> dict[str, int]:
    shards = flags.shards or max(cores, math.ceil(students / STUDENTS_A_SHARD))
    return {"shards": max(1, min(shards, students // LEAST_A_SHARD)), "sample": flags.sample}


def shipped_program() -> str | None:
    """In cluster deploy mode, Spark puts what `--files` names in the driver's working folder."""
    for name in ("matchrank", "_native.abi3.so"):
        if os.path.isfile(name):
            if name == "matchrank" and not os.access(name, os.X_OK):
                os.chmod(name, 0o700)
            return os.path.abspath(name)
    return None


def find_program() -> str | None:
    """Finds the binary, or the extension module if the command is only the wheel's script."""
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
    """Does one task on an executor. An exception makes Spark try again, here or elsewhere."""
    command = command_of(SparkFiles.get(os.path.basename(program)))
    # Spark clears this folder, even after a task that was killed. An executor may have no home.
    folder = os.path.abspath(SparkFiles.getRootDirectory())
    done = subprocess.run(
        [*command, "shard", "work", "--threads", threads],
        input=task,
        capture_output=True,
        encoding="utf-8",
        check=False,
        env={**os.environ, "TMPDIR": folder, "XDG_CACHE_HOME": os.path.join(folder, "cache")},
    )
    if done.returncode != 0:
        raise RuntimeError(f"matchrank ended with {done.returncode}: {done.stderr.strip()}")
    return json.loads(done.stdout)


def summary(cause: Exception) -> str:
    """Describes an exception in one line, leaving out Java's stack."""
    lines = [line for line in str(cause).splitlines() if line and not line[0].isspace()]
    return next((line for line in lines if "matchrank ended" in line), " ".join(lines[:2]))


def answer(
    spark: SparkSession, request: dict[str, Any], flags: argparse.Namespace
) -> dict[str, Any]:
    try:
        if "students" in request:
            return {
                "done": sizes(request["students"], spark.sparkContext.defaultParallelism, flags)
            }
        threads = spark.sparkContext.getConf().get("spark.task.cpus", "1")
        tasks = spark.sparkContext.parallelize(request["run"], len(request["run"]))
        return {"done": tasks.map(lambda task: work(flags.program, task, threads)).collect()}
    except (PySparkException, Py4JError) as cause:
        return {"failed": summary(cause)}


def start_spark(program: str) -> SparkSession:
    spark = SparkSession.builder.appName("matchrank").getOrCreate()
    settings = spark.sparkContext.getConf()
    shipped = ",".join(settings.get(key, "") for key in ("spark.files", "spark.yarn.dist.files"))
    if os.path.basename(program) not in map(os.path.basename, shipped.split(",")):
        spark.sparkContext.addFile(program)
    return spark


def with_cache(spare: str) -> dict[str, str]:
    """The driver's environment, with `spare` as its cache folder if it has no home."""
    has_home = os.access(os.path.expanduser("~"), os.W_OK)
    return ({} if has_home else {"XDG_CACHE_HOME": spare}) | dict(os.environ)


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
    flags.program = find_program() or shipped_program()
    if flags.program is None:
        parser.error("put matchrank on the driver's PATH, or name it in spark-submit's --files")

    command, spark = [*command_of(flags.program), "shard", "drive", *others], None
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as cache,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, encoding="utf-8", env=with_cache(cache)
        ) as driver,
    ):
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
