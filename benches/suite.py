"""Runs the benchmarks on two threads, prints three tables, and fails on a regression."""

import argparse
import importlib
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from baseline import last_release
from command import BUILD, TODAY
from results import Results
from verdict import Verdict

SYNTHETIC = (
    "jobs",
    "race",
    "throughput",
    "evaluation",
    "seats",
    "colleges",
    "growth",
    "regions",
    "students",
    "draws",
    "both_sides",
    "formats",
    "spark",
    "log-growth",
    "serving",
    "rules",
)
REAL = (
    "fitting",
    "scale",
    "newcomers",
    "completion",
    "nightly",
    "forecasts",
    "matches",
    "frames",
    "logs",
    "log-nights",
    "replies",
)
# The last release cannot do their work, or takes hours, so these parts are held to their targets
# and never run it.
WITHOUT_BASELINE = {"logs", "log-nights", "log-growth", "replies", "serving", "rules", "scale"}


def measure(part: str, folders: tuple[Path, ...], baseline: Path | None, results: Results) -> None:
    """One pass of one build. Inputs are seeded, so each pass writes the same ones afresh."""
    build = baseline if results.is_baseline else TODAY
    assert build, f"{part} has no baseline to hold its times and peaks to"
    print(f"{part}, with {build}", file=sys.stderr, flush=True)
    BUILD.set(build)
    # A folder of its own keeps a pass from the cache and the published runs of any other.
    with tempfile.TemporaryDirectory() as scratch:
        importlib.import_module(part.replace("-", "_")).measure(results, Path(scratch), *folders)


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

    verdict, parts = Verdict(), arguments.parts or REAL + SYNTHETIC
    baseline = None if WITHOUT_BASELINE.issuperset(parts) else last_release()
    real = (arguments.cohorts, arguments.yardstick)
    for part in parts:
        if part in REAL and not all(folder and folder.is_dir() for folder in real):
            print(f"skipped {part}: it needs --cohorts and --yardstick", file=sys.stderr)
            continue
        verdict.judge(part, partial(measure, part, real if part in REAL else (), baseline))
    print(verdict.report())
    return not verdict.failures


if __name__ == "__main__":
    sys.exit(not main())
