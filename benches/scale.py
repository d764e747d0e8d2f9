"""Whole runs with default settings on three large, simulated shapes, by the yardstick's script.

`million` has 1,000,000 students, 2,000 colleges and 64 numbers a side, and is timed beside faiss'
exact search for the top ten. `board` has 50,000 seekers and 50,000 jobs with skills, text and
places, and is timed beside LightFM's fit and top ten. `nation` simulates ten regions of 500
colleges, beside one.
"""

from pathlib import Path

import stated
from command import binary
from results import Results
from yardstick import load


def measure(results: Results, scratch: Path, _cohorts: Path, yardstick: Path) -> None:
    script = load(yardstick, "scale")
    for shape in ("million", "board", "nation"):
        found = getattr(script, shape)(str(binary()), scratch / shape)
        note = ", ".join(f"{name} {value:.3f}" for name, value in list(found.items())[2:])
        results.show(
            f"whole run, {shape}", "matchrank", found["seconds"], 1024 * found["GiB"], note
        )
        for (of_shape, name), target in stated.SCALE.items():
            if of_shape == shape:
                results.hold_to_target(target, found[name])
