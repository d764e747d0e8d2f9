"""List completion through `recommend` beside EASE and LightGBM, and the time of one answer.

usage: python benches/completion.py COHORT YARDSTICK
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from command import BINARY, run, verdict, write_pipeline
from yardstick import ask, roles

STUDENTS = 5000


def requests(cohort: Path, with_choices: bool) -> list[str]:
    students = pd.read_parquet(cohort / "students.parquet").head(STUDENTS)
    lists = pd.read_parquet(cohort / "preferences.parquet").sort_values("rank")
    choices = lists.groupby("student_id").college_id.agg(list).to_dict() if with_choices else {}
    profiles = json.loads(students.to_json(orient="records"))
    return [json.dumps({"profile": x, "choices": choices.get(x["student_id"])}) for x in profiles]


def round_trips(command: list[str], lines: list[str]) -> list[float]:
    """Milliseconds from sending each line to reading its answer, once the model is loaded."""
    times = []
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        assert server.stdin and server.stdout
        for line in ["{}", *lines]:
            start = time.perf_counter()
            print(line, file=server.stdin, flush=True)
            answer = server.stdout.readline()
            times.append(1000 * (time.perf_counter() - start))
            if "recommendations" not in json.loads(answer):
                raise SystemExit(answer)
    return times[1:]


def main(cohort: Path, yardstick: Path) -> bool:
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        pipeline = write_pipeline(Path(scratch, "pipeline.toml"), cohort, roles(cohort))
        run(pipeline, "--tune", "--threads=2")
        command = [str(BINARY), "recommend", f"{scratch}/out/latest"]
        ours = ask(yardstick, "completion.py", cohort, "--command", shlex.join(command))
        for name, with_choices in (("a profile", False), ("a profile and a list", True)):
            times = round_trips(command, requests(cohort, with_choices))
            mean, slow = statistics.mean(times), statistics.quantiles(times, n=100)[-1]
            print(f"{name}: {mean:.3f} ms an answer, 99% within {slow:.3f} ms")
            met &= verdict("answers a millisecond", 1 / mean, 1)
    for peer in ("popularity", "ease", "lightgbm"):
        print(f"{peer}: ndcg@10 {ask(yardstick, 'completion.py', cohort, peer).ndcg:.4f}")
    return verdict(f"completion ndcg@10 (± {ours.error})", ours.ndcg, 0.425) and met


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2])))
