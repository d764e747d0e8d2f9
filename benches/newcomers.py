"""Colleges with no history: the test NDCG@10 among a fifth that no training list holds.

On `lithuania`, a fifth of the colleges are struck from every training list, and the test students
rank those alone. The figures are means over the five fifths.
"""

import re
import sys
from pathlib import Path

import stated
from command import binary
from command import measure as call
from results import Results

# What the peers reached when the target was set.
PEERS = {"lightfm": 0.213, "lightgbm": 0.207}


def measure(results: Results, _scratch: Path, cohorts: Path, yardstick: Path) -> None:
    script, cohort = yardstick / "newcomers.py", cohorts / "lithuania"
    peers = PEERS if results.is_first else {}
    done = call(sys.executable, script, cohort, *peers, "--command", binary())
    found = {x: float(ndcg) for x, ndcg in re.findall(r"(\w+)\tndcg@10 ([\d.]+)", done.output)}
    results.hold(stated.NEWCOMERS, found["matchrank"])
    for peer, target in peers.items():
        name = f"new colleges: default NDCG@10, against {peer}'s {found[peer]:.4f}"
        results.at_least(name, found["matchrank"], max(target, found[peer]))
