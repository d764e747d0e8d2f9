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
from guides import GUIDES, follow
from test_spark import LOOPBACK

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "benches/README.md"]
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


@pytest.mark.parametrize(
    "page", [x for x in PAGES if blocks(x) and x not in GUIDES], ids=lambda page: page.name
)
def test_the_examples_run(page, matchrank, checkout, bucket, monkeypatch):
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


def test_the_guide_to_logs_beats_the_trend_and_goes_back_a_night(tmp_path):
    printed = follow(ROOT / "docs/guide-log.md", tmp_path)
    model, _, _, trend = map(float, re.search(r"test +ndcg@10(.*)", printed)[1].split())
    assert (model, trend) == pytest.approx((0.12, 0.04), abs=0.025)
    assert "clearly better than the trend" in (tmp_path / "out/latest/report.html").read_text()
    first, _ = sorted((tmp_path / "out/runs").iterdir())
    assert (tmp_path / "out/latest").resolve() == first.resolve()


def test_the_guide_to_seats_gets_the_changes_that_it_states(tmp_path):
    printed = follow(ROOT / "docs/guide-seats.md", tmp_path)
    changes = [int(x) for x in re.findall(r"low income \w+: (.*)%", printed)]
    assert changes == pytest.approx([-7, 22, 6, 13], abs=1)
    seats = pd.read_parquet(tmp_path / "out/latest/assignment.parquet").seat
    assert (seats == "low_income").any()


def test_the_guide_to_comparing_gets_the_differences_that_it_states(tmp_path):
    printed = follow(ROOT / "docs/guide-compare.md", tmp_path)
    rows = [x.split() for x in re.findall(r"validation +everyone +ndcg@10 (.*)", printed)]
    assert [row[-1] for row in rows] == ["worse", "worse"]
    assert float(rows[0][2]) == pytest.approx(0.42, abs=0.01)
    assert float(rows[0][3]) == pytest.approx(-0.003, abs=0.003)
    assert float(rows[1][3]) == pytest.approx(-0.18, abs=0.01)
    assert (tmp_path / "cohort/out/latest").resolve().name == "default"


@pytest.mark.parametrize(
    "block", ["sh\nmatchrank run absent.toml", "python\nprint('Published')", "sh\ntrue"]
)
def test_a_guide_that_cannot_be_followed_fails(block, tmp_path):
    (tmp_path / "guide.md").write_text(f"```{block}\n```\n")
    with pytest.raises(RuntimeError, match=r"guide\.md"):
        follow(tmp_path / "guide.md", tmp_path)


def test_the_manual_has_at_most_22000_words():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 22_000


def test_each_formula_leads_to_a_function():
    page = (ROOT / "docs/formulas.md").read_text()
    places = re.findall(r"(?m)`(\S+\.rs)` \| `(\w+)` \|$", page)
    assert len(places) == page.count("\n| ") - 1 > 0
    for file, function in places:
        assert re.search(rf"fn {function}\b", (ROOT / "src" / file).read_text()), (file, function)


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
