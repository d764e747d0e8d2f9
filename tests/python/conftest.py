"""Runs the release binary."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# A peer that both a test and a benchmark call lives with the benchmarks.
sys.path.append(str(ROOT / "benches"))


@pytest.fixture
def matchrank():
    binary = os.environ.get("MATCHRANK", ROOT / "target/release/matchrank")

    def call(*arguments):
        done = subprocess.run([binary, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    return call


@pytest.fixture
def sample(tmp_path):
    """A pipeline file beside a copy of the sample's tables."""
    for table in (ROOT / "data").glob("*.parquet"):
        (tmp_path / table.name).write_bytes(table.read_bytes())
    text = (ROOT / "pipelines/sample.toml").read_text()
    file = tmp_path / "pipeline.toml"
    file.write_text(text.replace("../data/", "").replace("../out/sample", "out"))
    return file


@pytest.fixture
def use_cohort(sample):
    """Puts a real cohort in the sample's place, or skips the test."""

    def use(name):
        folder = Path(os.environ.get("MATCHRANK_COHORTS", ROOT.parent / "shared/data")) / name
        if not folder.is_dir():
            pytest.skip(f"{folder} is absent")
        for table in folder.glob("*.parquet"):
            sample.with_name(table.name).write_bytes(table.read_bytes())
        absent = 'label = "name"' if name == "wpi" else 'capacity = "capacity"'
        sample.write_text(sample.read_text().replace(absent, "") + '[split]\ncolumn = "split"\n')

    return use
