"""What the tests of the Python module share."""

import functools

import pandas as pd
from conftest import ROOT

import matchrank

SETTINGS = {
    "colleges": {"label": "name", "capacity": "capacity"},
    "train": {"mode": "deterministic"},
}


def tables():
    return [
        pd.read_parquet(ROOT / f"data/{x}.parquet") for x in ("students", "colleges", "preferences")
    ]


@functools.cache
def fitted():
    return matchrank.fit(*tables(), SETTINGS)


def assert_same(ours, theirs, by=None):
    ours, theirs = (x.sort_values(by, ignore_index=True) if by else x for x in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, rtol=0, atol=1e-5, check_dtype=False)
