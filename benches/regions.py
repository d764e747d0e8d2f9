"""160,000 students and 25,000 colleges in 50 regions, beside one such region.

A student may choose only in their own region. Each side has six numbers, and the lists of five
follow a softmax of their product. The run has default settings, and simulates 100 draws with every
list drawn. One region is also timed beside the last release.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import stated
from cohorts import profiles
from command import median, run
from growth import long_form, write_tables
from results import Results

STUDENTS, COLLEGES, FEATURES, LISTED, SEATS = 3200, 500, 6, 5, 5
KEYS: dict[str, object] = {
    "colleges.capacity": "seats",
    "eligibility.same": [["region", "region"]],
    "simulate.draws": 100,
    "simulate.lists": "predicted",
}


def write_regions(folder: Path, count: int) -> Path:
    draws = np.random.default_rng(0)
    x, c = (draws.standard_normal((count, n, FEATURES), np.float32) for n in (STUDENTS, COLLEGES))
    noise = (draws.gumbel(size=(STUDENTS, COLLEGES)) for _ in range(count))
    lists = [
        COLLEGES * at + np.argsort(-x[at] @ c[at].T / 2 - own)[:, :LISTED]
        for at, own in enumerate(noise)
    ]
    tables: dict[str, pd.DataFrame] = {"preferences": long_form(np.vstack(lists))}
    for side, values in (("student", x), ("college", c)):
        regions = [f"r{at}" for at in np.arange(count).repeat(values.shape[1])]
        tables[f"{side}s"] = profiles(side, values.reshape(-1, FEATURES)).assign(region=regions)
    tables["colleges"]["seats"] = SEATS
    return write_tables(folder, tables, KEYS)


def measure(results: Results, scratch: Path) -> None:
    pipeline = write_regions(scratch / "one", 1)
    one = median([run(pipeline) for _ in range(3)])
    results.add("100 draws of one region", "matchrank", one.seconds, one.peak_mib)
    # The last release does not finish the nation.
    if not results.is_baseline:
        nation = run(write_regions(scratch / "all", 50))
        results.show("100 draws of 50 regions", "matchrank", nation.seconds, nation.peak_mib)
        results.hold_to_target(stated.REGIONS_TIME, nation.seconds / one.seconds)
        results.hold_to_target(stated.REGIONS_PEAK, nation.peak_mib / 1024)
