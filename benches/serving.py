"""`serve` among 50,000 colleges: its requests on one core and on two, and a college added live.

The seeded market has 50,000 students, an overlap of skills and 64 dimensions. Sixteen clients ask
for known students' top 10, from the same two cores.
"""

import contextlib
import json
import math
import os
import selectors
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import stated
from command import binary, run, write_pipeline
from command import measure as call
from results import Results

STUDENTS, COLLEGES, WITH_LISTS, LISTED = 50_000, 50_000, 4000, 5
TRADES, SKILLS_A_TRADE, CLIENTS, SECONDS, ADDED = 50, 20, 16, 10, 21
TOKEN = "benchmark"
KEYS: dict[str, object] = {
    "students.sets": ["skills"],
    "colleges.sets": ["skills"],
    "features.overlap": [["skills", "skills"]],
    "score.matrix": False,
}


def profiles(name: str, count: int, seed: int) -> pd.DataFrame:
    """Members whose trade follows from their id, with four skills of that trade."""
    draws, trades = np.random.default_rng(seed), np.arange(count) % TRADES
    skills = trades[:, None] * SKILLS_A_TRADE + draws.integers(SKILLS_A_TRADE, size=(count, 4))
    table = {
        f"{name}_id": np.arange(count),
        "trade": [f"trade {x}" for x in trades],
        "level": draws.normal(size=count).round(2),
        "skills": ["; ".join(f"skill {x}" for x in row) for row in skills],
    }
    return pd.DataFrame(table)


def write_market(folder: Path) -> Path:
    """Few students have a list, since only the scoring is timed."""
    students, ranks = np.indices((WITH_LISTS, LISTED)).reshape(2, -1)
    steps = np.random.default_rng(2).integers(COLLEGES // TRADES, size=len(students))
    lists = {
        "student_id": students,
        "college_id": steps * TRADES + students % TRADES,
        "rank": ranks,
    }
    pd.DataFrame(lists).to_parquet(folder / "preferences.parquet")
    profiles("student", STUDENTS, 0).to_parquet(folder / "students.parquet")
    profiles("college", COLLEGES, 1).to_parquet(folder / "colleges.parquet")
    keys = {"train.epochs": 1, "train.loss": "plackett-luce", "factorize.dimensions": 64}
    return write_pipeline(folder / "pipeline.toml", folder, KEYS | keys)


@contextlib.contextmanager
def service(latest: Path, cores: set[int]) -> Iterator[int]:
    """Yields the port of a service that may use only these cores."""
    command = ["taskset", "-c", ",".join(map(str, cores)), binary(), "serve", latest, "--port=0"]
    env = os.environ | {"MATCHRANK_TOKEN": TOKEN}
    with subprocess.Popen([str(x) for x in command], env=env, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield int(process.stdout.readline().rpartition(b":")[2])
        finally:
            process.terminate()


def requests_a_second(port: int) -> float:
    """One thread plays all the clients, so that it takes little from the cores that they share."""
    head = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"

    def send(client: socket.socket, number: int) -> None:
        body = b'{"student_id": %d}' % (number % STUDENTS)
        client.sendall(head % len(body) + body)

    with contextlib.ExitStack() as stack:
        waiting = stack.enter_context(selectors.DefaultSelector())
        for number in range(CLIENTS):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            waiting.register(client, selectors.EVENT_READ, client)
            send(client, number)
        answered, start = 0, time.perf_counter()
        while time.perf_counter() - start < SECONDS:
            for key, _ in waiting.select():
                reply = key.data.recv(1 << 16)
                if not (reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"}")):
                    raise SystemExit(f"a request failed: {reply!r}")
                send(key.data, answered := answered + 1)
        return answered / (time.perf_counter() - start)


def seconds_to_add(port: int) -> float:
    """The median time of a request that adds a college and asks for a student's score of it."""
    rows = json.loads(profiles("college", ADDED, 3).to_json(orient="records"))
    connection, times = HTTPConnection("127.0.0.1", port), []
    for college, row in enumerate(rows, COLLEGES):
        request = {"colleges": [row | {"college_id": college}], "student_id": 0, "only": [college]}
        start = time.perf_counter()
        connection.request(
            "POST", "/recommend", json.dumps(request), {"Authorization": f"Bearer {TOKEN}"}
        )
        answer = json.load(connection.getresponse())
        times.append(time.perf_counter() - start)
        if [x["college_id"] for x in answer.get("recommendations", [])] != [college]:
            raise SystemExit(f"a college was not added: {answer}")
    return statistics.median(times)


def measure(results: Results, scratch: Path) -> None:
    run(pipeline := write_market(scratch))
    flags = ("--set=model=out/latest", "--set=output=again", "--until=score", "--threads=2")
    scoring = call(binary(), "run", pipeline, *flags)
    results.show("score with a stored model", "matchrank", scoring.seconds, scoring.peak_mib)
    cores, rates = sorted(os.sched_getaffinity(0)), []
    for count in (1, 2):
        with service(scratch / "out/latest", set(cores[:count])) as port:
            rates.append(requests_a_second(port))
            adding = seconds_to_add(port)
        note = f"{rates[-1]:,.0f} a second"
        results.show(f"requests on {count} core(s)", "matchrank", math.nan, note=note)
    results.show("add a college", "matchrank", adding)
    results.hold_to_target(stated.TWO_CORES, rates[1] / rates[0])
    results.hold_to_target(stated.ADDING, adding / scoring.seconds)
