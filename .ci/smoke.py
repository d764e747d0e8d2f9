"""Takes an installed command through its main job, a kill and a rollback, on any system.

It needs only the standard library. The arguments are the command, as in `smoke.py wine a.exe`.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import urllib.request
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

Process: TypeAlias = "subprocess.Popen[str]"

ROOT = Path(__file__).resolve().parents[1]
PIPELINE = "cohort/pipeline.toml"
# Airflow names its runs so, and Windows allows no colon in a folder's name.
FIRST = "2026-01-02T04:00:00+00:00"
ENDLESS = ("--set=split.validation=0", "--set=train.epochs=1000000000")
# On Windows a program can interrupt another only by Ctrl-Break, which goes to a whole group.
OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
INTERRUPT = getattr(signal, "CTRL_BREAK_EVENT", signal.SIGINT)


class Command:
    """Runs matchrank in one folder."""

    def __init__(self, words: list[str], folder: Path, has_links: bool) -> None:
        self.words, self.folder, self.has_links = words, folder, has_links

    def __call__(self, *arguments: str, code: int = 0, stdin: str = "") -> str:
        done = subprocess.run(
            [*self.words, *arguments],
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            check=False,
        )
        assert done.returncode == code, (arguments, done.returncode, done.stderr)
        return done.stdout

    @contextlib.contextmanager
    def killed_after(self, text: str, *arguments: str) -> Iterator[tuple[Process, list[str]]]:
        """Yields the process and its lines up to the first that holds `text`, and then kills it."""
        with subprocess.Popen(
            [*self.words, *arguments],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            creationflags=OWN_GROUP,
        ) as process:
            try:
                lines = [""]
                while text not in lines[-1]:
                    assert process.stdout
                    lines.append(process.stdout.readline())
                    assert lines[-1], lines
                yield process, lines
            finally:
                process.kill()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def stored_runs(output: Path) -> dict[str, Path]:
    return {read_json(run / "manifest.json")["run_id"]: run for run in (output / "runs").iterdir()}


def check_latest(matchrank: Command, run_id: str) -> None:
    """The run is published and whole, for matchrank and for other programs."""
    output = matchrank.folder / "cohort/out"
    assert read_json(output / "latest.json")["run_id"] == run_id
    run = stored_runs(output)[run_id]
    listed = {name: x["bytes"] for name, x in read_json(run / "manifest.json")["files"].items()}
    files = (file for file in run.rglob("*") if file.is_file() and file != run / "manifest.json")
    assert listed == {file.relative_to(run).as_posix(): file.stat().st_size for file in files}
    if matchrank.has_links:
        assert (output / "latest").samefile(run)
    assert [path.name for path in output.glob("*.tmp")] == []
    answer = json.loads(matchrank("recommend", "cohort/out/latest", stdin='{"top_k": 3}\r\n'))
    assert answer["run_id"] == run_id and len(answer["recommendations"]) == 3


def publish(matchrank: Command) -> None:
    matchrank("synth", "cohort", "--students=600", "--colleges=20")
    matchrank("run", PIPELINE, f"--run-id={FIRST}", "--until=train")
    matchrank("run", PIPELINE, f"--run-id={FIRST}")
    check_latest(matchrank, FIRST)


def kill_and_resume(matchrank: Command) -> None:
    with matchrank.killed_after("train: epoch 3", "run", PIPELINE, *ENDLESS):
        matchrank("run", PIPELINE, code=4)
    check_latest(matchrank, FIRST)
    with matchrank.killed_after("train: epoch", "run", PIPELINE, *ENDLESS) as (_, lines):
        assert "resuming after epoch" in "".join(lines), lines
    check_latest(matchrank, FIRST)


def interrupt(matchrank: Command) -> None:
    with matchrank.killed_after("train: epoch", "run", PIPELINE, *ENDLESS) as (process, _):
        process.send_signal(INTERRUPT)
        assert process.wait(timeout=60) == 130
    check_latest(matchrank, FIRST)


def roll_back(matchrank: Command) -> None:
    matchrank("run", PIPELINE, "--run-id=second", "--set=seed=1")
    check_latest(matchrank, "second")
    matchrank("rollback", PIPELINE)
    check_latest(matchrank, FIRST)
    states = {x["run_id"]: x["state"] for x in json.loads(matchrank("status", PIPELINE, "--json"))}
    assert states == {FIRST: "latest", "second": "rolled back"}


def prune(matchrank: Command) -> None:
    for run_id in ("third", "fourth"):
        matchrank("run", PIPELINE, f"--run-id={run_id}", "--set=keep=1")
    check_latest(matchrank, "fourth")
    assert set(stored_runs(matchrank.folder / "cohort/out")) == {"third", "fourth"}


def serve(matchrank: Command) -> None:
    arguments = ("serve", "cohort/out/latest", "--port=0")
    with matchrank.killed_after("Listening on", *arguments) as (process, lines):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{lines[-1].split()[-1]}/health", timeout=60) as reply:
            assert json.load(reply)["run_id"] == "fourth"
        process.send_signal(INTERRUPT)
        assert process.wait(timeout=60) == 0


def assign_seats(matchrank: Command) -> None:
    shutil.copytree(ROOT / "pipelines/district", matchrank.folder / "district")
    paths = ("--set=output=out", "--set=preferences.path=cho*.csv")
    matchrank("assign", "district/pipeline.toml", *paths, "--output=seats.xlsx")
    assert zipfile.is_zipfile(matchrank.folder / "seats.xlsx")


def open_a_run_from_linux(matchrank: Command) -> None:
    shutil.copytree(ROOT / "tests/fixtures/run-v1", matchrank.folder / "stored")
    assert json.loads(matchrank("recommend", "stored", stdin="{}"))["recommendations"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-links", action="store_true", help="the disk has no links")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    flags = parser.parse_args()
    words = [os.path.abspath(word) if os.path.isfile(word) else word for word in flags.command]
    steps = (
        publish,
        kill_and_resume,
        interrupt,
        roll_back,
        prune,
        serve,
        assign_seats,
        open_a_run_from_linux,
    )
    with tempfile.TemporaryDirectory(prefix="données [1] ") as folder:
        for step in steps:
            step(Command(words, Path(folder), not flags.no_links))
            print(f"{step.__name__}: passed", flush=True)


if __name__ == "__main__":
    main()
