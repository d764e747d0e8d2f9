"""What choosing the loss and the penalty costs on a million students."""

from pathlib import Path

from cohorts import write_dense
from command import UP_TO_TRAIN, run, winner_flags
from results import Results
from students import COLLEGES, STUDENTS


def measure(results: Results, scratch: Path) -> None:
    # The fewer the epochs, the more the race weighs.
    pipeline = write_dense(scratch, STUDENTS, COLLEGES, {"train.epochs": 1})
    default = run(pipeline, "--until=train")
    winner = run(pipeline, "--until=train", *winner_flags(default))
    seconds = [done.stage_seconds(*UP_TO_TRAIN) for done in (default, winner)]
    results.add("fit 1,000,000 students, one epoch", "default", seconds[0], default.peak_mib)
    results.add("fit 1,000,000 students, one epoch", "its winner", seconds[1], winner.peak_mib)
    results.at_most(
        "a million students: the default's fit over its winner's", seconds[0] / seconds[1], 1.3
    )
