"""The chance of a match on real speed dates, beside two logistic regressions.

A third of the dates are hidden in turn. matchrank runs each side with `preferences.least`,
`features.same` for race, and `train.refit`, and answers through `recommend --mutual`. The peer is
one regression for each side, on both profiles, their likeness in race and age, and a term for each
person. The error of calibration is the largest gap between the mean chance and the share of
matches, in a fifth of the dates.
"""

import math
from pathlib import Path

import numpy as np
import stated
from command import binary
from results import Results
from yardstick import load

# Each seed hides other thirds of the dates. The first is the yardstick's own.
SEEDS = range(5)


def measure(results: Results, _scratch: Path, cohorts: Path, yardstick: Path) -> None:
    script, gaps = load(yardstick, "replies"), []
    for seed in SEEDS:
        dating = script.Dating(cohorts / "dating", seed)
        ours, theirs = (dating.figures(x) for x in (dating.matchrank(binary()), dating.logistic))
        for tool, found in (("matchrank", ours), ("logistic", theirs)):
            note = ", ".join(f"{key} {value:.3f}" for key, value in found.items())
            results.show(f"dates, seed {seed}", tool, math.nan, note=note)
        gaps.append([theirs["own"] - ours["own"], theirs["all"] - ours["all"], ours["calibration"]])
    for target, worst in zip(stated.REPLIES, np.max(gaps, axis=0), strict=True):
        results.hold_to_target(target, worst)
