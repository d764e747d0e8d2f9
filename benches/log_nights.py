"""Real nights of a log, each of which adds a day's events, starts warm and must pass the gate.

Run as a script, it makes one trial of the nights, with a horizon or a binary of your choice.

A first run publishes `tweetings` up to 31 July 2013, and 21 nights follow. There is no table of
students, and each run chooses its horizon. The first night and every fifth after it also have a
cold run, and the ratios of time are those of the sums over these five. A warm start shortens only
the training, which is a small part of a night of this size.

An event of the next day counts if its student is already in the log and its film is new to them. It
is caught if the film is in the student's published top 10. Trend is counted afresh each night,
leaves out what a student has seen, and gets the best of eight half-lives from 6 hours to 28 days.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import stated
from command import BUILD, TODAY, Done, binary, write_keys
from command import measure as call
from results import Results

FIRST_DAY, DAY = pd.Timestamp("2013-08-01"), pd.Timedelta(days=1)
NIGHTS = 21
# The first night, and every fifth after it, also has a cold run.
COLD_EVERY = 5
HALF_LIFE_DAYS = (0.25, 0.5, 1, 2, 4, 7, 14, 28)
TOP = 10
REFUSED = 3
PAIR = ["student_id", "college_id"]


def next_choices(known: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """The pairs of `later` that are new, and whose students have an event in `known`."""
    pairs = later.loc[later.student_id.isin(known.student_id), PAIR].drop_duplicates()
    return pairs[~pd.MultiIndex.from_frame(pairs).isin(pd.MultiIndex.from_frame(known[PAIR]))]


def trend(known: pd.DataFrame, students: pd.Series, half_life_days: float) -> pd.DataFrame:
    """Each student's top ten by popularity that fades, without the colleges that they have seen."""
    weights = 0.5 ** ((known.time.max() - known.time) / DAY / half_life_days)
    order = weights.groupby(known.college_id).sum().sort_values(ascending=False).index.to_numpy()
    histories = known[known.student_id.isin(students)].groupby("student_id").college_id
    pairs = [(x, y) for x, seen in histories for y in order[~np.isin(order, seen)][:TOP]]
    return pd.DataFrame(pairs, columns=PAIR)


def caught(recommendations: pd.DataFrame, choices: pd.DataFrame) -> int:
    return len(recommendations.merge(choices, on=PAIR))


def run(pipeline: Path, *flags: str) -> Done:
    """A run as a scheduler starts it, which the gate may refuse."""
    return call(binary(), "run", pipeline, "--json", "--threads=2", *flags, exit_codes=(0, REFUSED))


def run_cold(pipeline: Path) -> Done:
    done = run(pipeline, "--set=output=cold", "--set=train.warm_start=false")
    shutil.rmtree(pipeline.parent / "cold")
    return done


def is_warm(done: Done) -> bool:
    return done.manifest["training"].get("started_from") is not None


def describe(done: Done) -> str:
    manifest = done.manifest
    start = f"{'warm' if is_warm(done) else 'cold'}, {manifest['training']['epochs']} epochs"
    reasons = "".join(f"; refused: {reason}" for reason in manifest["gate"]["reasons"])
    train = f"`train` {done.stage_seconds('train'):.2f} s"
    return f"{start}, {train}, horizon {manifest['cohort']['log']['horizon']}{reasons}"


def compare_times(results: Results, nights: list[tuple[Done, Done]]) -> None:
    """Each night has its nightly run and then its cold one."""
    sides = list(zip(*nights, strict=True))
    warm, cold = (sum(done.stage_seconds("train") for done in side) for side in sides)
    results.hold_to_target(stated.WARM_TRAINING, warm / cold)
    warm, cold = (sum(done.seconds for done in side) / len(side) for side in sides)
    note = f"{warm / cold:.3f} of a cold run's {cold:.3g} s"
    results.show("a whole warm night", "matchrank", warm, note=note)


def compare_catches(results: Results, ours: int, trends: dict[float, int], choices: int) -> None:
    task = f"catch the next days' {choices:,} events"
    results.show(task, "matchrank", np.nan, note=f"{ours:,}")
    for days, count in trends.items():
        results.show(task, f"trend, half-life {days:g} days", np.nan, note=f"{count:,}")
    results.hold_to_target(stated.CAUGHT, ours / max(trends.values()))


def replay(results: Results, scratch: Path, log: Path, nights: int, horizon: str | None) -> None:
    events, folder = pd.read_parquet(log / "events.parquet"), scratch / "events"
    keys: dict[str, object] = {
        "colleges.path": str(log.resolve() / "colleges.parquet"),
        "colleges.label": "name",
        "preferences.path": folder.name,
        "preferences.time": "time",
        "train.warm_start": True,
        "gate": {},
    }
    keys |= {"split.horizon": horizon} if horizon else {}
    pipeline, days = write_keys(scratch / "pipeline.toml", keys), events.time.dt.normalize()
    # This run is not counted. It gives the first night a model to start from and to be compared to.
    folder.mkdir()
    events[days < FIRST_DAY].to_parquet(folder / "earlier.parquet", index=False)
    run(pipeline)

    published, ours, total, trends = 0, 0, 0, dict.fromkeys(HALF_LIFE_DAYS, 0)
    timed = []
    for night, day in enumerate(pd.date_range(FIRST_DAY, periods=nights)):
        events[days == day].to_parquet(folder / f"{day.date()}.parquet", index=False)
        done, latest = run(pipeline), scratch / "out/latest"
        run_id = json.loads((latest / "manifest.json").read_text("utf-8"))["run_id"]
        published += run_id == done.manifest["run_id"]

        known = events[days <= day]
        choices = next_choices(known, events[days == day + DAY])
        # After a refusal, these are still the recommendations of an earlier night.
        best = pd.read_parquet(latest / "recommendations")
        count = caught(best[best["rank"] <= TOP], choices)
        ours, total = ours + count, total + len(choices)
        for half_life in trends:
            trends[half_life] += caught(trend(known, choices.student_id, half_life), choices)

        task, note = f"the night of {day.date()}", f"caught {count} of {len(choices)}"
        results.show(task, "matchrank", done.seconds, done.peak_mib, f"{note}; {describe(done)}")
        if night % COLD_EVERY == 0:
            cold = run_cold(pipeline)
            results.show(task, "matchrank, cold", cold.seconds, cold.peak_mib, describe(cold))
            timed.append((done, cold))
    results.hold_to_target(stated.PUBLISHED, published)
    compare_catches(results, ours, trends, total)
    compare_times(results, timed)


def measure(results: Results, scratch: Path, cohorts: Path, _yardstick: Path) -> None:
    replay(results, scratch, cohorts / "tweetings", NIGHTS, horizon=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="the folder of `tweetings`")
    parser.add_argument("--horizon", help="`split.horizon`, such as 3d (default: unset)")
    parser.add_argument("--nights", type=int, default=NIGHTS, help="(default: %(default)s)")
    parser.add_argument("--command", type=Path, default=TODAY, help="the binary to run")
    arguments = parser.parse_args()
    BUILD.set(arguments.command.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        replay(Results(), Path(scratch), arguments.log, arguments.nights, arguments.horizon)


if __name__ == "__main__":
    main()
