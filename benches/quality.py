"""Test NDCG@10 of a tuned run beside the peers', and the time of tuning. Two threads each.

usage: python benches/quality.py COHORTS YARDSTICK [PEER ...]
"""

import statistics
import sys
import tempfile
from pathlib import Path

from command import run, verdict, write_pipeline
from yardstick import ask, roles

TARGETS = {"lithuania": 0.147, "lithuania-institutions": 0.668, "wpi": 0.515}
PEERS = ["popularity", "lightfm", "lightgbm", "xgboost"]
# Hogwild differs from run to run, so each figure is a mean over seeds.
SEEDS = range(5)


def measure(cohort: Path, yardstick: Path, *flags: str) -> tuple[float, float]:
    """Prints and returns the mean test NDCG@10, and the median seconds of the whole run."""
    figures, times = [], []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            pipeline = write_pipeline(Path(scratch, "pipeline.toml"), cohort, roles(cohort))
            times.append(run(pipeline, "--threads=2", f"--set=seed={seed}", *flags)[0])
            figures.append(ask(yardstick, "judge.py", cohort, Path(scratch, "out/latest")).ndcg)
    ndcg, seconds = statistics.mean(figures), statistics.median(times)
    name = " ".join(["matchrank", *flags])
    print(f"{name}: ndcg@10 {ndcg:.4f} ({min(figures)} to {max(figures)}), {seconds:.2f} s")
    return ndcg, seconds


def main(cohorts: Path, yardstick: Path, peers: list[str]) -> bool:
    met = True
    for name, target in TARGETS.items():
        print(f"== {name}")
        measure(cohorts / name, yardstick)
        ndcg, seconds = measure(cohorts / name, yardstick, "--tune")
        results = {peer: ask(yardstick, "peers.py", cohorts / name, peer) for peer in peers}
        for peer, result in results.items():
            print(f"{peer}: ndcg@10 {result.ndcg:.4f} ± {result.error}, fit {result.fit_seconds} s")
        best = max(result.ndcg for result in results.values())
        print(f"tuned against the best peer: {ndcg / best - 1:+.1%}")
        met &= verdict("tuned test ndcg@10", ndcg, target)
        if name == "lithuania" and "lightgbm" in results:
            ratio = results["lightgbm"].fit_seconds / seconds
            met &= verdict("LightGBM's fit over a whole tuned run", ratio, 1)
    return met


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or PEERS))
