"""A whole default run, score matrix included, beside LightFM's fit alone. Two threads each.

usage: python benches/whole_run.py COHORT YARDSTICK
"""

import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from command import run, verdict, write_pipeline
from yardstick import ask, roles

ROUNDS = 5


def main(cohort: Path, yardstick: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        pipeline = write_pipeline(Path(scratch, "pipeline.toml"), cohort, roles(cohort))
        seconds = statistics.median(run(pipeline, "--threads=2")[0] for _ in range(ROUNDS))
        latest = Path(scratch, "out", "latest")
        judged = ask(yardstick, "judge.py", cohort, latest).ndcg
        headline = "model == 'matchrank' and split == 'test' and metric == 'ndcg' and k == 10"
        own = pd.read_parquet(latest / "metrics.parquet").query(headline).value.item()
    peer = ask(yardstick, "peers.py", cohort, "lightfm")
    print(f"matchrank: ndcg@10 {judged:.4f} (its own figure {own:.4f}), whole run {seconds:.2f} s")
    print(f"LightFM: ndcg@10 {peer.ndcg:.4f}, fit {peer.fit_seconds:.1f} s")
    ranks_well = verdict("test ndcg@10", judged, 0.130)
    is_fast = verdict("LightFM's fit over the whole run", peer.fit_seconds / seconds, 3)
    return ranks_well and is_fast and abs(own - judged) <= 0.001


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2])))
