"""Expected matches of mutual recommendations, on the yardstick's markets and on other shapes.

The true tastes are known, and each side's model sees only profiles and lists of ten. A student
looks at the kth recommendation with the chance 1 / k, and a college reads its applicants in the
same way (Su, Bayoumi and Joachims, 2022).
"""

import math
from pathlib import Path

import stated
from command import binary
from results import Results
from yardstick import load


def measure(results: Results, scratch: Path, _: Path, yardstick: Path) -> None:
    script = load(yardstick, "mutual")
    for students, colleges in stated.SHAPES:
        vars(script).update(STUDENTS=students, COLLEGES=colleges)
        for crowding in script.CROWDINGS:
            name = f"{students} x {colleges}, crowding {crowding}"
            (scratch / name).mkdir()
            found = script.figures(script.Market.planted(crowding), binary(), scratch / name)
            note = ", ".join(f"{key} {value:.0f}" for key, value in found.items())
            results.show(name, "matchrank", math.nan, note=note)
            results.hold(stated.MATCHES[students, colleges, crowding], found["mutual"])
            for rival, least in (("one-sided", 3), ("product", 1.3)):
                results.at_least(f"{name}: over {rival}", found["mutual"] / found[rival], least)
