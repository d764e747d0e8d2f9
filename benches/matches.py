"""Expected matches of mutual recommendations, on the yardstick's markets and on other shapes."""

import math
from pathlib import Path

from command import BINARY
from results import Results
from yardstick import load

# The first is the yardstick's own.
SHAPES = ((3000, 2000), (4000, 4000), (6000, 1500), (2000, 5000))


def measure(results: Results, scratch: Path, _: Path, yardstick: Path) -> None:
    script = load(yardstick, "mutual")
    for students, colleges in SHAPES:
        vars(script).update(STUDENTS=students, COLLEGES=colleges)
        for crowding in script.CROWDINGS:
            name = f"{students} x {colleges}, crowding {crowding}"
            (scratch / name).mkdir()
            found = script.figures(script.Market.planted(crowding), BINARY, scratch / name)
            note = ", ".join(f"{key} {value:.0f}" for key, value in found.items())
            results.add(name, "matchrank", math.nan, note=note)
            for rival, least in (("one-sided", 3), ("product", 1.3)):
                results.at_least(f"{name}: over {rival}", found["mutual"] / found[rival], least)
