"""`matchrank serve`, over real connections on the loopback."""

import contextlib
import http.client
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest
from openapi_spec_validator import validate
from prometheus_client.openmetrics.parser import text_string_to_metric_families

TOKEN = "a secret"
WITHDRAWAL = {"colleges": [{"college_id": 101, "capacity": 0}]}


class Client:
    def __init__(self, port, token=None):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None):
        self.connection.request(method, path, body, self.headers)
        response = self.connection.getresponse()
        return response.status, response.read().decode()

    def post(self, request):
        body = json.dumps(request) if isinstance(request, dict) else request
        status, text = self.send("POST", "/recommend", body)
        return status, json.loads(text)

    def colleges(self, request):
        status, answer = self.post({"top_k": 1000} | request)
        assert status == 200, answer
        return {x["college_id"] for x in answer["recommendations"]}


@contextlib.contextmanager
def service(run, token=TOKEN, program="matchrank"):
    """Yields the port. The service must then end well on SIGTERM."""
    command, env = [program, "serve", run, "--port=0"], os.environ | {"MATCHRANK_TOKEN": token}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            address, _, port = process.stdout.readline().rpartition(":")
            assert address == "Listening on http://127.0.0.1"
            yield int(port)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def latest(sample, matchrank):
    matchrank("run", sample, "--run-id=first", "--set=train.epochs=1")
    return sample.with_name("out") / "latest"


def test_the_wheels_service_answers_as_the_command_does_and_describes_itself(latest, matchrank):
    requests = [{"student_id": 17, "id": 2**70}, {"college_id": 104}, {"similar_to": 104}, {"x": 1}]
    lines = matchrank("recommend", latest, stdin="\n".join(map(json.dumps, requests))).stdout
    with service(latest, program=Path(sys.executable).with_name("matchrank")) as port:
        client = Client(port, TOKEN)
        statuses, answers = zip(*map(client.post, requests), strict=True)
        assert list(answers) == [json.loads(line) for line in lines.splitlines()]
        assert statuses == (200, 200, 200, 400) and answers[0]["id"] == 2**70
        assert json.loads(client.send("GET", "/health")[1]) == {"status": "ok", "run_id": "first"}
        assert [client.send("GET", x)[0] for x in ("/recommend", "/other")] == [405, 404]

        description = json.loads(client.send("GET", "/openapi.json")[1])
        validate(description)
        for name, bodies in (("Question", requests[:3]), ("Answer", answers)):
            for body in bodies:
                jsonschema.validate(body, description | {"$ref": f"#/components/schemas/{name}"})

        client.post(WITHDRAWAL)
        families = text_string_to_metric_families(client.send("GET", "/metrics")[1])
        found = {(x.name, *x.labels.values()): x.value for y in families for x in y.samples}
    assert found["matchrank_requests_total", "/recommend", "200"] == 4
    assert found["matchrank_requests_total", "other", "404"] == 1
    assert found["matchrank_recommend_seconds_count",] == 6
    assert found["matchrank_changed_colleges",] == found["matchrank_run_info", "first"] == 1


@pytest.mark.parametrize(("token", "status"), [(TOKEN, 401), ("", 403), (" ", 403)])
def test_only_the_token_changes_colleges_or_asks_for_students(latest, token, status):
    with service(latest, token) as port:
        for given in (None, "a guess", " ", TOKEN[:-1]):
            client = Client(port, given)
            assert [client.post(x)[0] for x in (WITHDRAWAL, {"college_id": 101})] == [status] * 2
            assert 101 in client.colleges({})
        assert Client(port, TOKEN).post(WITHDRAWAL)[0] == (200 if status == 401 else 403)


def test_a_bad_or_long_body_is_refused_and_the_service_goes_on(latest):
    bad = [b"", b"[]", b'{"id": NaN}', b'{"id": "\\ud800"}', b'{"profile": {"region": "\xe9"}}']
    with service(latest) as port:
        client = Client(port)
        assert [client.post(body)[0] for body in [*bad, b"[" * 100_000]] == [400] * 6
        spaces = b" " * (1 << 20)
        assert Client(port).post(spaces * 15)[0] == Client(port).post(iter([spaces] * 20))[0] == 413
        # The refusal does not wait for the body.
        with socket.create_connection(("127.0.0.1", port), timeout=5) as raw:
            raw.sendall(b"POST /recommend HTTP/1.1\r\nHost: x\r\nContent-Length: 15000000\r\n\r\n")
            assert raw.recv(100).startswith(b"HTTP/1.1 413")
        assert client.post(b"{}" + spaces)[0] == 200


def test_files_that_cannot_be_read_give_503_and_no_path(latest):
    with service(run := latest.resolve()) as port:
        shutil.rmtree(run / "features")
        status, answer = Client(port).post({"student_id": 17})
        assert status == 503 and "/" not in answer["error"]
        assert Client(port).post({"profile": {"gpa": 3}})[0] == 200


def test_a_bucket_that_answers_503_gives_503_and_no_url(matchrank, sample, bucket, monkeypatch):
    matchrank("run", sample, f"--set=output={bucket.url}/out", "--run-id=first")
    monkeypatch.setenv("MATCHRANK_S3_RETRY_SECONDS", "1")
    with service(f"{bucket.url}/out/runs/first") as port:
        client, forward = Client(port), bucket.proxy.meddle
        bucket.proxy.meddle = lambda _: (503, [("Content-Length", "0")], b"")
        status, answer = client.post({"student_id": 17})
        assert status == 503 and "/" not in answer["error"]
        assert client.post({"profile": {"gpa": 3}})[0] == 200
        bucket.proxy.meddle = forward
        assert client.post({"student_id": 17})[0] == 200


def test_a_port_that_is_taken_is_named(latest, matchrank):
    with service(latest) as port:
        assert f":{port}" in matchrank("serve", latest, f"--port={port}", code=1).stderr


def test_sixteen_clients_lose_no_request_while_colleges_change_and_runs_are_published(
    latest, sample, matchrank
):
    done = threading.Event()

    def keep_asking(port, number):
        """Each client has a college of its own, which only it adds and withdraws."""
        client, draws, own, runs = Client(port, TOKEN), random.Random(number), 1000 + number, set()
        questions = [{"student_id": 17}, {"profile": {"gpa": 3}}, {"similar_to": 104}]
        while not done.wait(0.01):
            seats = draws.choice([0, 5])
            row = {"college_id": own, "capacity": seats} | ({"field": "law"} if seats else {})
            assert client.post({"colleges": [row]})[0] == 200
            assert (own in client.colleges(draws.choice(questions))) == (seats > 0)
            status, answer = client.post({"college_id": 104, "id": number})
            assert (status, answer["id"], len(answer["recommendations"])) == (200, number, 10)
            runs.add(answer["run_id"])
        return runs

    with service(latest) as port, ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(keep_asking, port, number) for number in range(16)]
        try:
            for seed, name in enumerate(("second", "third", "fourth"), 1):
                flags = (f"--run-id={name}", f"--set=seed={seed}", "--set=keep=2", "--accept")
                matchrank("run", sample, *flags)
            matchrank("rollback", sample)
            while Client(port).post({})[1]["run_id"] != "third":
                assert not any(client.done() for client in clients)
        finally:
            done.set()
        assert all(len(client.result()) > 1 for client in clients)
