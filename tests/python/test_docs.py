"""Runs the examples in the docs, and holds the references to the program."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
from conftest import ROOT, real_cohorts
from test_spark import LOOPBACK

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# The checks themselves, and what changes the machine.
NOT_RUN = ("cargo ", ".ci/", "sudo ")
# The tables of a run that only matchrank reads.
INTERNAL = (
    "features/|earlier/|lists/|evaluated/|mutual/(other|factors)/|"
    "model/(list_colleges|colleges|personal|log_)"
)


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)


def generate_board(*arguments):
    command = [sys.executable, "pipelines/board/generate.py", *arguments]
    subprocess.run(command, check=True)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for folder in ("data", "pipelines"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x)], ids=lambda page: page.name)
def test_the_examples_run(page, matchrank, checkout, bucket, monkeypatch):
    if re.search("cohorts/(lithuania|wpi)", page.read_text()):
        (checkout / "cohorts").symlink_to(real_cohorts())
    (checkout / "spark-defaults.conf").write_text(
        "".join(f"{k} {v}\n" for k, v in LOOPBACK.items())
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(checkout))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    matchrank("run", "pipelines/sample.toml")
    for language, code in blocks(page):
        script = "\n".join(x for x in code.splitlines() if not x.startswith(NOT_RUN))
        commands = {
            "sh": ["bash", "-e", "-o", "pipefail", "-c", script],
            "python": [sys.executable, "-c", code],
            "toml": ["matchrank", "run", "example.toml"],
            "text": ["true"],
            "rust": ["true"],  # `cargo test` runs these, as the crate's doctests.
        }
        (checkout / "example.toml").write_text(code)
        done = subprocess.run(commands[language], capture_output=True, text=True, check=False)
        assert done.returncode == 0 and '"error"' not in done.stdout, code + done.stderr


def test_every_link_leads_somewhere():
    for page in PAGES:
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page, link)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
            assert anchor in slugs, (page, link)


def test_the_schema_knows_the_examples_and_the_reference_knows_the_schema(matchrank):
    schema = json.loads(matchrank("schema").stdout)
    for file in ROOT.glob("pipelines/**/*.toml"):
        jsonschema.validate(tomllib.loads(file.read_text()), schema)
    for unlisted in ("all", 20):
        jsonschema.validate({"pairs": {"unlisted": unlisted}}, schema)
    for wrong in ({"train": {"epoch": 3}}, {"train": {"loss": "hinge"}}, {"keep": 0}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)
    reference = (ROOT / "docs/pipeline.md").read_text()
    for name, section in schema["properties"].items():
        for key in [f"{name}.{key}" for key in section.get("properties", [])] or [name]:
            assert f"`{key}`" in reference


def check_columns(run):
    lines = (ROOT / "docs/output.md").read_text().splitlines()
    for file in run.resolve().rglob("*.parquet"):
        name = re.sub("part-.*", "", str(file.relative_to(run.resolve())))
        if not re.match(INTERNAL, name):
            row = next(x for x in lines if x.startswith("| `") and f"`{name}`" in x.split("|")[1])
            assert set(pd.read_parquet(file)) <= set(re.findall(r"\w+", row)), name


def test_the_reference_has_every_column(matchrank, sample):
    keys = ("demand={}", "assign={}", "simulate={}", "features.same=[['region','region']]")
    matchrank("run", sample, "--set=output=first")
    keys += ("mutual.other=first/latest/recommendations",)
    matchrank("run", sample, "--tune", *(f"--set={key}" for key in keys))
    check_columns(sample.parent / "out/latest")


def test_the_reference_has_every_column_of_a_log(matchrank, checkout):
    generate_board("--days=10", "--seekers=20")
    matchrank("run", "pipelines/board/pipeline.toml")
    assert (checkout / "out/board/latest/backtest").is_dir()
    check_columns(checkout / "out/board/latest")


def test_a_longer_board_adds_days_and_changes_none(checkout):
    def board(*arguments):
        generate_board("--seekers=5", "--vacancies=3", "--folder=board", *arguments)
        return {file: file.read_bytes() for file in checkout.glob("board/*/*")}

    longer, shorter = board("--days=5"), board("--days=4")
    assert (len(longer), len(shorter)) == (15, 12) and shorter.items() < longer.items()
    assert board("--days=4", "--seed=1") != shorter


def test_each_command_has_an_example_and_the_shard_commands_are_hidden(matchrank):
    listed = matchrank("--help").stdout.split("Commands:")[1].split("Options:")[0]
    commands = set(re.findall(r"^  (\S+)", listed, re.M)) - {"help"}
    assert len(commands) == 13 and "shard" not in commands
    for command in commands:
        assert f"matchrank {command} " in matchrank(command, "--help").stdout.split("Example:")[1]
    assert "--run-id" in matchrank("shell-completions", "bash").stdout


@pytest.mark.parametrize("is_real", [False, True])
def test_every_example_pipeline_runs(matchrank, checkout, is_real):
    if is_real:
        (checkout / "cohorts").symlink_to(real_cohorts())
    else:
        generate_board("--days=10")
    files = sorted(checkout.glob("pipelines/**/*.toml"))
    files = [file for file in files if ("cohorts/" in file.read_text()) == is_real]
    assert files and all("Published" in matchrank("run", file).stdout for file in files)


def test_the_rust_example_writes_no_file_and_gets_the_commands_scores(matchrank, checkout):
    example = Path(shutil.which("matchrank")).with_name("examples") / "in_memory"
    # With no room for any file, a write would end it.
    command = ["sh", "-c", 'ulimit -f 0; exec "$0"', example]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    matchrank("run", "pipelines/sample.toml", "--set=train.mode=deterministic")
    best = pd.read_parquet("out/sample/latest/recommendations")
    best = best.query("student_id <= 2 and rank <= 3").sort_values(["student_id", "rank"])
    ours = [line.split() for line in lines if line.startswith("row ")]
    assert [int(words[3]) for words in ours] == list(best.college_id)
    assert [float(words[5]) for words in ours] == pytest.approx(list(best.score), abs=1e-5)
    metrics = pd.read_parquet("out/sample/latest/metrics.parquet")
    wanted = "split == 'test' and metric == 'ndcg' and k == 10 and slice_column.isna()"
    theirs = dict(metrics.query(wanted)[["model", "value"]].values)
    assert {line.split()[0]: float(line.split()[2]) for line in lines[len(ours) :]} == theirs
