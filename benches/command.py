"""Runs the release binary, and the peers' programs, for the benchmarks."""

import json
import os
import shutil
import subprocess
import sys
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TODAY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "release/matchrank"
# The suite sets this to the last release's binary for that build's passes.
BUILD = ContextVar("build", default=TODAY)
UP_TO_TRAIN = ("ingest", "pairs", "train")
# A child's peak memory counts that of the process that started it, so a small one does.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Done:
    seconds: float
    peak_mib: float
    output: str

    @property
    def manifest(self) -> Any:
        return json.loads(self.output)

    def stage_seconds(self, *names: str) -> float:
        return float(sum(x["seconds"] for x in self.manifest["stages"] if x["name"] in names))


def binary() -> Path:
    """The build that this pass measures."""
    return BUILD.get()


def write_keys(file: Path, settings: dict[str, object]) -> Path:
    """A pipeline file, with its output beside it."""
    keys = {"output": "out", **settings}
    file.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return file


def write_pipeline(file: Path, cohort: Path, settings: dict[str, object]) -> Path:
    """A pipeline on a cohort's three tables, with its output beside the file."""
    tables = ("students", "colleges", "preferences")
    paths = {f"{name}.path": str(cohort.resolve() / f"{name}.parquet") for name in tables}
    return write_keys(file, {**paths, **settings})


def measure(*command: object, exit_codes: tuple[int, ...] = (0,)) -> Done:
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, capture_output=True, text=True, check=False)
    if done.returncode not in exit_codes:
        raise SystemExit(done.stderr)
    seconds, peak_kib = map(float, done.stderr.split()[-2:])
    return Done(seconds, peak_kib / 1024, done.stdout)


def run(pipeline: Path, *flags: str, threads: int = 2) -> Done:
    """A run that skips no stage."""
    return measure(binary(), "run", pipeline, "--force", "--json", f"--threads={threads}", *flags)


def score_alone(pipeline: Path) -> float:
    """The seconds of `score`, without the metrics that it takes when `evaluate` follows."""
    for folder in pipeline.parent.glob("out/cache/score-*"):
        shutil.rmtree(folder)
    flags = ("--json", "--threads=2", "--until=score")
    return measure(binary(), "run", pipeline, *flags).stage_seconds("score")


def winner_flags(done: Done) -> list[str]:
    """The flags that name the loss, the penalty and the shortcuts which a run chose."""
    chosen, keys = done.manifest["training"], ("loss", "l2", "id_dimensions", "sampled_colleges")
    return [f"--set=train.{key}={chosen[key]}" for key in keys if key in chosen]


def median(runs: list[Done]) -> Done:
    return sorted(runs, key=lambda done: done.seconds)[len(runs) // 2]
