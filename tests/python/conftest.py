"""Runs the release binary."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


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
