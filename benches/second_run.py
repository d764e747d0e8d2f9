"""A second run on unchanged input, beside the first. Two threads each.

usage: python benches/second_run.py [COHORT]    (without one, a synthetic cohort)
"""

import statistics
import sys
import tempfile
from pathlib import Path

from command import call, verdict, write_pipeline
from yardstick import roles

ROUNDS = 5


def main(cohort: Path | None) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        if cohort is None:
            cohort = Path(scratch, "cohort")
            call("synth", cohort, "--students=100000", "--colleges=500")
            keys: dict[str, object] = {"colleges.label": "name"}
        else:
            keys = roles(cohort)
        pipeline = write_pipeline(Path(scratch, "pipeline.toml"), cohort, keys | {"gate": {}})
        times = []
        for number in range(ROUNDS):
            flags = ("run", pipeline, "--threads=2", f"--set=output=out{number}")
            times.append([call(*flags)[0] for _ in range(2)])
    first, second = map(statistics.median, zip(*times, strict=True))
    print(f"first run {first:.2f} s, second {second:.3f} s")
    return verdict("the first run over the second", first / second, 10)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]) if sys.argv[1:] else None))
