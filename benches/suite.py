"""Runs the benchmarks on two threads, prints two tables, and fails if a target is missed."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from results import Results

SYNTHETIC = (
    "jobs",
    "race",
    "throughput",
    "evaluation",
    "seats",
    "colleges",
    "growth",
    "students",
    "draws",
    "both_sides",
    "formats",
    "spark",
)
REAL = ("fitting", "newcomers", "completion", "nightly", "forecasts", "matches", "frames")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(REAL + SYNTHETIC)} (default: all)")
    parser.add_argument("--cohorts", type=Path, help="the folder of real cohorts")
    parser.add_argument(
        "--yardstick", type=Path, help="the scripts that evaluate them, and fit the peers"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(REAL + SYNTHETIC):
        parser.error(f"no such part: {', '.join(unknown)}")
    # These two can hold numpy back. Set before the parts import it.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ.update(OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2")

    results, real = Results(), (arguments.cohorts, arguments.yardstick)
    for part in arguments.parts or REAL + SYNTHETIC:
        if part in REAL and not all(folder and folder.is_dir() for folder in real):
            print(f"skipped {part}: it needs --cohorts and --yardstick", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            module = importlib.import_module(part)
            module.measure(results, Path(scratch), *(real if part in REAL else ()))
    print(results.tables())
    return results.passed


if __name__ == "__main__":
    sys.exit(not main())
