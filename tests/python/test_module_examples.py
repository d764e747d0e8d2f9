"""The notebook and the web service."""

import json
import os
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient


def test_the_notebook_runs_and_shows_its_results():
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    at_once = "import matchrank; matchrank._progress.DELAY_SECONDS = 0"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(at_once))
    NotebookClient(notebook, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert all(x in pages for x in ("matchrank model", "LightGBM", "matchrank simulation"))
    assert any("\ringest" in output.get("text", "") for output in outputs)


@pytest.fixture
def post(sample, matchrank):
    matchrank("run", sample, "--run-id=first")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["uvicorn", "--app-dir", ROOT / "pipelines/service", "app:app", "--no-access-log"]
        env = os.environ | {"MATCHRANK_RUN": str(sample.with_name("out") / "latest")}
        fd, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}/recommend"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(body):
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(url, json.dumps(body).encode(), headers)
            return json.load(direct.open(request, timeout=60))

        with subprocess.Popen([*command, f"--fd={fd}"], env=env, pass_fds=[fd]) as service:
            yield call
            service.terminate()


def test_the_service_takes_up_each_run_and_drops_no_request(post, sample, matchrank):
    done = threading.Event()

    def keep_asking():
        answers = []
        while not done.is_set():
            answers.append(post({"student_id": 17, "top_k": 3, "id": len(answers)}))
        return answers

    assert post({})["run_id"] == "first"
    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(keep_asking) for _ in range(3)]
        try:
            for seed, name in enumerate(("second", "third"), 1):
                matchrank("run", sample, f"--run-id={name}", f"--set=seed={seed}", "--set=keep=2")
                assert post({"profile": {"gpa": 3.6}})["run_id"] == name
            matchrank("rollback", sample)
            assert post({})["run_id"] == "second"
        finally:
            done.set()
    for answers in (client.result() for client in clients):
        assert [(x["id"], len(x["recommendations"])) for x in answers] == [
            (at, 3) for at in range(len(answers))
        ]
        assert len({x["run_id"] for x in answers}) > 1
    with pytest.raises(urllib.error.HTTPError, match="400"):
        post({"student_id": "nobody"})
