"""Runs the release binary."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from blake3 import blake3
from logs import Board
from servers import KEYS, Proxy, s3_server

ROOT = Path(__file__).resolve().parents[2]
# A peer that both a test and a benchmark call lives with the benchmarks.
sys.path.append(str(ROOT / "benches"))


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """Puts the binary on the path, and keeps every test from real keys and a real S3."""
    binary = Path(os.environ.get("MATCHRANK", ROOT / "target/release/matchrank")).resolve()
    monkeypatch.setenv("PATH", f"{binary.parent}:{Path(sys.executable).parent}", prepend=":")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (KEYS | {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MATCHRANK_S3_RETRY_SECONDS", "5")


@pytest.fixture
def matchrank():
    def call(*arguments, code=0, stdin="", env=None):
        command, env = ["matchrank", *arguments], os.environ | (env or {})
        done = subprocess.run(
            command, input=stdin, env=env, capture_output=True, text=True, check=False
        )
        assert code is None or done.returncode == code, done.stderr
        return done

    return call


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as started:
        yield started


class Bucket:
    """One test's folder in the bucket, which matchrank reaches through a proxy."""

    def __init__(self, port, client, prefix):
        self.proxy, self.client, self.prefix = Proxy(port), client, prefix
        self.url, self.endpoint = f"s3://cohorts/{prefix}", f"http://127.0.0.1:{port}"

    def put(self, name, content):
        self.client.put_object(Bucket="cohorts", Key=f"{self.prefix}/{name}", Body=content)

    def get(self, name):
        return self.client.get_object(Bucket="cohorts", Key=f"{self.prefix}/{name}")["Body"].read()

    def names(self, folder):
        start = f"{self.prefix}/{folder}/"
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket="cohorts", Prefix=start
        )
        return {
            x["Key"].removeprefix(start)
            for page in pages
            for x in page.get("Contents", [])
            if x["Size"]
        }

    def latest(self, copy=None):
        """The published run's manifest, once its files are seen to be whole."""
        run = f"out/runs/{json.loads(self.get('out/latest.json'))['run_id']}"
        manifest = json.loads(self.get(f"{run}/manifest.json"))
        assert self.names(run) == {*manifest["files"], "manifest.json"}
        for name, file in manifest["files"].items():
            content = self.get(f"{run}/{name}")
            assert blake3(content).hexdigest() == file["blake3"]
            if copy:
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_bytes(content)
        return manifest


@pytest.fixture
def bucket(server, monkeypatch, tmp_path):
    bucket = Bucket(*server, tmp_path.name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{bucket.proxy.server_port}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "machine"))
    yield bucket
    bucket.proxy.stop()


@pytest.fixture
def sample(tmp_path):
    """A pipeline file beside a copy of the sample's tables."""
    for table in (ROOT / "data").glob("*.parquet"):
        (tmp_path / table.name).write_bytes(table.read_bytes())
    text = (ROOT / "pipelines/sample.toml").read_text()
    file = tmp_path / "pipeline.toml"
    file.write_text(text.replace("../data/", "").replace("../out/sample", "out"))
    return file


def real_cohorts():
    """Their folder; without it the test is skipped."""
    folder = Path(os.environ.get("MATCHRANK_COHORTS", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture
def use_cohort(sample):
    """Puts a real cohort in the sample's place, or skips the test."""

    def use(name):
        for table in (real_cohorts() / name).glob("*.parquet"):
            sample.with_name(table.name).write_bytes(table.read_bytes())
        absent = 'label = "name"' if name == "wpi" else 'capacity = "capacity"'
        sample.write_text(sample.read_text().replace(absent, "") + '[split]\ncolumn = "split"\n')

    return use


@pytest.fixture
def board(matchrank, tmp_path):
    """A pipeline of a small seeded log."""
    return Board(matchrank, tmp_path)
