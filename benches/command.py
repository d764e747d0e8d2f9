"""Runs the release binary for the benchmarks."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "matchrank"


def write_pipeline(file: Path, cohort: Path, settings: dict[str, object]) -> Path:
    """A pipeline on a cohort's three tables, with its output beside the file."""
    tables = ("students", "colleges", "preferences")
    paths = {f"{name}.path": str(cohort.resolve() / f"{name}.parquet") for name in tables}
    keys = {"output": "out", **paths, **settings}
    file.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return file


def call(*arguments: object) -> tuple[float, str]:
    """The wall seconds and the standard output of a command."""
    start = time.perf_counter()
    command = [str(BINARY), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return seconds, done.stdout


def run(pipeline: Path, *flags: str) -> tuple[float, dict[str, Any]]:
    """The wall seconds and the manifest of a run that skips no stage."""
    seconds, manifest = call("run", pipeline, "--force", "--json", *flags)
    return seconds, json.loads(manifest)


def verdict(name: str, value: float, target: float) -> bool:
    """Prints a figure beside the least that it should be."""
    met = value >= target
    print(f"{name}: {value:.4g} (target {target:g}{'' if met else ', MISSED'})")
    return met
