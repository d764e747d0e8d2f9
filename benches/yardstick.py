"""Calls the yardstick's scripts, which evaluate matchrank and its peers by one protocol."""

import functools
import importlib.util
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pandas as pd
from command import measure


@dataclass
class Result:
    ndcg: float
    error: float
    fit_seconds: float
    peak_mib: float


def ask(yardstick: Path, script: str, *arguments: object) -> Result:
    """Runs a script that prints one result."""
    done = measure(sys.executable, yardstick / script, *arguments)
    found = re.search(r"ndcg@10 ([\d.]+) \(s\.e\. ([\d.]+)\)(?:\t([\d.]+) s)?", done.output)
    if found is None:
        raise SystemExit(f"{script} printed no result: {done.output}")
    ndcg, error, seconds = (float(value or "nan") for value in found.groups())
    return Result(ndcg, error, seconds, done.peak_mib)


@functools.cache
def fit_peer(yardstick: Path, cohort: Path, peer: str) -> Result:
    """A peer's best fit, which the parts of one run share."""
    return ask(yardstick, "peers.py", cohort, peer)


def load(yardstick: Path, name: str) -> ModuleType:
    """One of the scripts as a module, for the figures that it does not print."""
    spec = importlib.util.spec_from_file_location(f"yardstick_{name}", yardstick / f"{name}.py")
    if spec is None or spec.loader is None:
        raise SystemExit(f"the yardstick has no {name}.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def roles(cohort: Path) -> dict[str, object]:
    """The pipeline keys that say what a cohort's columns are, and nothing else."""
    colleges = pd.read_parquet(cohort / "colleges.parquet")
    keys: dict[str, object] = {"split.column": "split"}
    for key, column in (("colleges.label", "name"), ("colleges.capacity", "capacity")):
        if column in colleges:
            keys[key] = column
    if {"lat", "lon"} <= set(colleges):
        keys["students.location"] = keys["colleges.location"] = ["lat", "lon"]
    return keys
