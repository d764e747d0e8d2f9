"""List completion through `recommend` beside EASE and LightGBM, and the time of one answer.

On `lithuania`, each student's first choice is shown, and the rest of their list is ranked.
"""

import json
import shlex
import statistics
import subprocess
import time
from pathlib import Path

import pandas as pd
import stated
from command import binary, run, write_pipeline
from results import Results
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


def measure(results: Results, scratch: Path, cohorts: Path, yardstick: Path) -> None:
    cohort = cohorts / "lithuania"
    run(write_pipeline(scratch / "pipeline.toml", cohort, roles(cohort)), "--tune")
    command = [str(binary()), "recommend", f"{scratch}/out/latest"]
    for name, with_choices in (("a profile", False), ("a profile and a list", True)):
        times = round_trips(command, requests(cohort, with_choices))
        # The sum is compared, since one answer is far shorter than the allowance for short times.
        results.add(f"{len(times):,} answers to {name}", "matchrank", sum(times) / 1000)
        mean = statistics.mean(times)
        results.at_most(f"milliseconds to answer {name}", mean, 1)
    if results.is_baseline:
        return
    ours = ask(yardstick, "completion.py", cohort, "--command", shlex.join(command))
    results.hold(stated.COMPLETION, ours.ndcg)
    results.at_least("completion NDCG@10", ours.ndcg, 0.425)
    if not results.is_first:
        return
    for peer in ("ease", "lightgbm"):
        theirs = ask(yardstick, "completion.py", cohort, peer).ndcg
        results.at_least(f"completion NDCG@10, against {peer}", ours.ndcg, theirs)
