"""Pairs a second on a dense 64 x 64 model with 2,000 colleges: each mode beside `reference`."""

import statistics
from pathlib import Path

import pandas as pd
from cohorts import write_dense
from command import run
from results import Results

STUDENTS = 50_000
# One pair at a time is too slow for more, and its rate does not depend on the number.
REFERENCE_STUDENTS = 100
ROUNDS = 5
CASES = [("reference", 1), ("hogwild", 1), ("hogwild", 2), ("deterministic", 2)]


def first_epoch(pipeline: Path, *flags: str, threads: int = 2) -> tuple[float, float]:
    """Its seconds and its pairs."""
    stage = run(
        pipeline, "--until=train", "--set=train.epochs=1", *flags, threads=threads
    ).manifest["cache"][-1]
    history = pd.read_parquet(pipeline.parent / "out" / "cache" / stage / "history.parquet")
    return history.seconds[0], history.pairs[0]


def measure(results: Results, scratch: Path) -> None:
    keys: dict[str, object] = {"features.raw": True, "split.validation": 0, "split.test": 0}
    small, large = (
        write_dense(scratch / str(x), x, 2000, keys) for x in (REFERENCE_STUDENTS, STUDENTS)
    )
    # In turns, so that a slow spell of the machine falls on every case alike.
    rounds = [
        [
            first_epoch(
                small if mode == "reference" else large, f"--set=train.mode={mode}", threads=n
            )
            for mode, n in CASES
        ]
        for _ in range(ROUNDS)
    ]
    rates = []
    for (mode, threads), epochs in zip(CASES, zip(*rounds, strict=True), strict=True):
        seconds, pairs = statistics.median(epoch[0] for epoch in epochs), epochs[0][1]
        rates.append(pairs / seconds)
        results.add(
            "epoch",
            f"{mode}, {threads} thread(s)",
            seconds,
            note=f"{pairs:,} pairs, {rates[-1] / 1e6:,.1f} M a second",
        )
    results.at_least("hogwild over reference, one thread each", rates[1] / rates[0], 100)
    results.at_least("two threads over one, 50,000 students", rates[2] / rates[1], 1.7)
