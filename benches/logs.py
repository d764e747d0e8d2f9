"""Real logs of events: matchrank beside fading popularity and EASE, by the yardstick's protocol.

Every tool learns from the events before a cut, and predicts what the students whom it knows choose
in the horizon after it. What a student has seen is left out. On `beauty` the cut comes before each
person's last review, and `tweetings` has two cuts with horizons of 14 days. Times are CPU seconds
for one cut.

matchrank is given the columns' roles and the horizon, and writes no score matrix. Its time is that
of a whole run. EASE (Steck, 2019) has the 12,000 commonest colleges at most, faded histories and a
factor for the trend. Each peer's settings are chosen on an earlier cut, and its time is that of one
fit, with ranking and rating the students.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import stated
from command import binary
from numpy.typing import NDArray
from results import Results
from yardstick import load


@dataclass
class Rated:
    """Each student's NDCG@10 and recall on the test cuts, and the CPU seconds of one cut."""

    students: NDArray[np.float64]
    seconds: float

    @property
    def ndcg(self) -> float:
        return float(self.students[:, 0].mean())

    @property
    def note(self) -> str:
        error = self.students[:, 0].std() / len(self.students) ** 0.5
        return f"{self.ndcg:.4f} (s.e. {error:.4f}); the seconds are CPU time"


@cache
def rate_peer(yardstick: Path, log: Path, peer: str) -> Rated:
    """A peer at the settings that win on the first cut, which the rounds of one run share."""
    script = load(yardstick, "logs")
    return Rated(*script.peer(script.cuts(log), peer))


def measure(results: Results, _scratch: Path, cohorts: Path, yardstick: Path) -> None:
    script = load(yardstick, "logs")
    for name, target in stated.LOG_NDCG.items():
        log, task = cohorts / name, f"predict {name}"
        ours = Rated(*script.product(script.cuts(log), str(binary())))
        results.show(task, "matchrank", ours.seconds, note=ours.note)
        results.hold_to_target(target, ours.ndcg)
        peers = {peer: rate_peer(yardstick, log, peer) for peer in ("trend", "ease")}
        for peer, theirs in peers.items():
            results.show(task, peer, theirs.seconds, note=theirs.note)
        if name == "beauty":
            results.hold_to_target(stated.LOG_CPU_TIME, ours.seconds / peers["ease"].seconds)
