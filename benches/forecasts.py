"""Forecasts of half of a national market from its other half, and what 100 draws cost.

On `lithuania`, the seats are the real offers, scaled, and go by one lottery. The peer replays last
year's lists, resampled. In the shifted market, last year's students live mostly in the west and
this year's in the east.

A cut-off is the share of the lottery that gets in, and its error is a mean over the seats. The
error of second choices is the share of them that is misplaced, for the ten most popular first
choices.
"""

import json
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import stated
from command import binary, run, write_pipeline
from results import Results
from yardstick import fit_peer, load, roles

COHORT = "lithuania"


def drawn_lists(results: Results, scratch: Path, script: ModuleType, cohort: Path) -> None:
    for is_shifted, most in ((False, 1.05), (True, 0.4)):
        market, name = script.Market.load(cohort, is_shifted), "shifted" if is_shifted else "alike"
        truth = script.judge(market, [market.truth()] * script.COPIES)
        ours = script.judge(market, script.drawn(market, binary(), scratch))
        simulated = script.simulated(market, binary(), scratch)
        gaps = {key: abs(ours[key] - truth[key]) for key in ("unplaced", "first_choice")}
        for key, figure in stated.FORECASTS[name].items():
            results.hold(figure, (ours | simulated | gaps)[key])
        if not is_shifted:
            results.hold(stated.NOT_TOO_WIDE, simulated["applicants_covered"])
        if not results.is_first:
            continue
        replay = script.judge(market, market.replays())
        for tool, found in (("truth", truth), ("replay", replay), ("matchrank", ours | simulated)):
            note = ", ".join(f"{key} {value:.3f}" for key, value in found.items())
            results.show(f"forecast, {name}", tool, np.nan, note=note)
        ratio = ours["cutoff_error"] / replay["cutoff_error"]
        results.at_most(f"{name}: cut-off error over replaying's", ratio, most)
        if is_shifted:
            continue
        key = "second_choice_error"
        results.at_most("second-choice error, against replaying's", ours[key], replay[key])
        for key, gap in (("unplaced", 0.01), ("first_choice", 0.03)):
            results.at_most(f"error of the share {key}", gaps[key], gap)
        results.at_least("applicants within their interval", simulated["applicants_covered"], 0.85)
        results.at_most("the same", simulated["applicants_covered"], 0.97)
        results.at_least("placements within their interval", simulated["placed_covered"], 0.85)
        results.at_most("error of the worst tenth of chances", simulated["chance_error"], 0.05)


def opened_colleges(results: Results, scratch: Path, script: ModuleType, market: Any) -> None:
    (error,) = script.opened(market, binary(), scratch).values()
    results.hold(stated.OPENED_ERROR, error)
    results.at_most("opened colleges' error over the average college's", error, 0.9)
    rows = script.measure(scratch / "out" / "latest", market, "applicants", "open")
    true = np.bincount(np.concatenate(market.truth()), minlength=len(rows))
    new = pd.read_parquet(scratch / "planned.parquet").college_id
    covered = ((rows.low <= true) & (true <= rows.high))[new].mean()
    results.hold(stated.OPENED_COVERED, covered)
    results.at_least("opened colleges within their interval", covered, 0.8)


def three_scenarios(results: Results, scratch: Path, cohort: Path, yardstick: Path) -> None:
    """Every list is drawn, which is the most work. The time includes the model of lists."""
    colleges = pd.read_parquet(cohort / "colleges.parquet")
    offers = pd.read_parquet(cohort / "offers.parquet").college_id.value_counts()
    colleges["seats"] = colleges.college_id.map(offers).fillna(0).astype(int)
    colleges.to_parquet(scratch / "seats.parquet")
    largest = colleges.nlargest(3, "seats")
    largest.tail(1).assign(college_id="new").to_parquet(scratch / "new.parquet")
    first, second, _ = map(json.dumps, largest.college_id)
    keys = {"colleges.path": "seats.parquet", "colleges.capacity": "seats"}
    pipeline = write_pipeline(scratch / "pipeline.toml", cohort, roles(cohort) | keys)
    scenarios = f"{{name='a', close=[{first}]}}, {{name='b', capacity={{{second}=600}}}}"
    scenarios += ", {name='c', colleges='new.parquet'}"
    done = run(pipeline, "--set=simulate.lists=predicted", f"--set=simulate.scenario=[{scenarios}]")
    ours, theirs = done.stage_seconds("simulate"), fit_peer(yardstick, cohort, "lightgbm")
    results.add("100 draws of 3 scenarios", "matchrank", ours, done.peak_mib)
    results.show(f"fit {COHORT}", "lightgbm", theirs.fit_seconds, theirs.peak_mib)
    results.at_most("the draws over LightGBM's fit", ours / theirs.fit_seconds, 1)


def measure(results: Results, scratch: Path, cohorts: Path, yardstick: Path) -> None:
    script, cohort = load(yardstick, "market"), cohorts / COHORT
    if not results.is_baseline:
        drawn_lists(results, scratch, script, cohort)
        opened_colleges(results, scratch, script, script.Market.load(cohort))
    # The timed run has a folder of its own, so that both builds start from an empty one.
    (scratch / "timed").mkdir()
    three_scenarios(results, scratch / "timed", cohort, yardstick)
