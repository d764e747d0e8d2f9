"""Tables and outputs in a bucket."""

import fcntl
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from logs import AS_OF, DAY, assert_same_result, events
from servers import KEYS, SEAWEEDFS

TABLES = ("students", "colleges", "preferences")
SAME = "--set=train.mode=deterministic"


@pytest.fixture
def pipeline(bucket, sample):
    """The sample's pipeline, from the bucket to the bucket."""
    text = sample.read_text().replace('"out"', f'"{bucket.url}/out"')
    for name in TABLES:
        bucket.put(f"{name}.parquet", sample.with_name(f"{name}.parquet").read_bytes())
        text = text.replace(f'"{name}.parquet"', f'"{bucket.url}/{name}.parquet"')
    file = sample.with_name("s3.toml")
    file.write_text(text)
    return file


def is_put(request, ending):
    return request.command == "PUT" and request.path.endswith(ending)


def refusal(status, code, more=""):
    return status, [], f"<Error><Code>{code}</Code>{more}</Error>".encode()


def assert_same_scores(bucket, local):
    bucket.latest(copy=local / "copy")
    for table in ("scores", "recommendations"):
        ours, theirs = (pd.read_parquet(local / run / table) for run in ("copy", "out/latest"))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_a_table_of_1100_parts_gives_the_local_scores(matchrank, bucket, sample, pipeline):
    students = pd.read_parquet(sample.with_name("students.parquet"))
    for at in range(1100):
        bucket.put(
            f"parts/day {at % 3}/{at}.parquet", students.iloc[at::1100].to_parquet(index=False)
        )
    bucket.put("parts/_SUCCESS", b"")
    bucket.put("parts-old/0.parquet", students.to_parquet())
    matchrank("run", sample, SAME)
    for path in ("parts/", "parts/day */*.parquet"):
        done = matchrank("run", pipeline, SAME, f"--set=students.path={bucket.url}/{path}")
        assert f"Published {bucket.url}/out/runs/" in done.stdout
        assert_same_scores(bucket, sample.parent)
    assert any("continuation-token" in path for _, path, _ in bucket.proxy.seen)
    assert not list((sample.parent / "machine/matchrank/downloads").iterdir())


def test_large_files_travel_in_parts(matchrank, bucket, sample, pipeline):
    matchrank("synth", sample.parent / "large", "--students=9000", "--colleges=400")
    for name in TABLES:
        table = pd.read_parquet(sample.parent / f"large/{name}.parquet")
        if name == "students":
            table["notes"] = [np.random.default_rng(x).bytes(1200).hex() for x in range(9000)]
        table.to_parquet(sample.with_name(f"{name}.parquet"))
        bucket.put(f"{name}.parquet", table.to_parquet())
    for file in (sample, pipeline):
        matchrank("run", file, SAME, "--set=train.epochs=1", "--set=students.ignore=['notes']")
    assert_same_scores(bucket, sample.parent)
    assert any("partNumber=2" in path for _, path, _ in bucket.proxy.seen)
    assert len({span for _, path, span in bucket.proxy.seen if span and "/students." in path}) > 1


def test_every_command_follows_latest(matchrank, bucket, sample, pipeline):
    latest, local = f"{bucket.url}/out/latest", sample.parent / "out/latest"
    matchrank("run", sample, SAME)
    matchrank("run", pipeline, SAME, "--run-id=first")
    for command, *rest in (["recommend"], ["explain", "17", "104"]):
        ours, theirs = (matchrank(command, x, *rest, stdin="{}").stdout for x in (latest, local))
        # The answers name their runs.
        assert ours.split('"run_id"')[0] == theirs.split('"run_id"')[0] != ""
    line = '{"student_id": 17}'
    answer = json.loads(matchrank("recommend", latest, "--follow", stdin=line).stdout)
    assert answer["run_id"] == "first" and len(answer["recommendations"]) == 10
    matchrank("run", sample, f"--set=model={latest}", "--set=output=scored")
    assert bucket.url in matchrank("init", *(f"{bucket.url}/{x}.parquet" for x in TABLES)).stdout
    scores = f"{bucket.url}/out/runs/first/recommendations"
    assert (
        "ndcg" in matchrank("evaluate", pipeline, scores, "--output", local.with_name("m")).stdout
    )

    elsewhere = {"XDG_CACHE_HOME": str(sample.parent / "elsewhere")}
    nightly = ("--set=gate={}", "--set=train.warm_start=true", "--run-id=second")
    matchrank("run", pipeline, *nightly, "--until=pairs")
    assert "begun" in matchrank("status", pipeline).stdout
    matchrank("run", pipeline, *nightly, env=elsewhere)
    assert bucket.latest()["training"]["started_from"] == "first"
    assert "ndcg" in matchrank("compare", f"{bucket.url}/out/runs/first", latest).stdout
    matchrank("rollback", pipeline)
    assert bucket.latest()["run_id"] == "first"
    assert "rolled back" in matchrank("status", pipeline, env=elsewhere).stdout
    matchrank("rollback", pipeline, f"{bucket.url}/out/runs/second")
    assert bucket.latest()["run_id"] == "second"
    bucket.put("out/runs/first/report.html", b"cut short")
    assert "report.html is missing, or" in matchrank("rollback", pipeline, "first", code=2).stderr


def test_the_gate_keeps_a_refused_run_and_pruning_spares_other_files(matchrank, bucket, pipeline):
    bucket.put("out/runs/notes/todo.txt", b"mine")
    for night in "abc":
        matchrank("run", pipeline, "--set=keep=2", f"--run-id={night}")
    assert {name.split("/")[0] for name in bucket.names("out/runs")} == {"b", "c", "notes"}
    assert bucket.names("out/uploads") == {"b.json", "c.json"}
    blind = ("--set=gate={}", "--set=students.columns=[]", "--run-id=d")
    assert f"kept in {bucket.url}/out/runs/d" in matchrank("run", pipeline, *blind, code=3).stderr
    assert bucket.latest()["run_id"] == "c"
    matchrank("run", pipeline, *blind, "--accept")
    assert bucket.latest()["run_id"] == "d"


def test_bad_input_is_named_by_its_url(matchrank, bucket, pipeline):
    bucket.put("cut.parquet", bucket.get("students.parquet")[:500])
    bucket.put("delta/part.parquet", bucket.get("students.parquet"))
    bucket.put("delta/_delta_log/0.json", b"{}")
    for name, problem in {
        "absent": "no such file",
        "cut.parquet": "the Parquet",
        "delta": "the Delta table's log is damaged",
    }.items():
        done = matchrank("run", pipeline, f"--set=students.path={bucket.url}/{name}", code=2)
        assert f"error: {bucket.url}/{name}: {problem}" in done.stderr
    assert "no published run" in matchrank("recommend", f"{bucket.url}/out/latest", code=2).stderr


def test_a_wrong_key_or_bucket_is_named_and_no_secret_is(matchrank, bucket, pipeline):
    first = matchrank("run", pipeline, "--run-id=first", "--json")
    shown = first.stdout + first.stderr
    for key in ("output", "students.path"):
        done = matchrank("run", pipeline, f"--set={key}=s3://absent/folder", code=2)
        assert "s3://absent/folder" in done.stderr and "no such bucket" in done.stderr
    shown += matchrank(
        "run", pipeline, "--set=output=s3://me:wrong-secret@cohorts/x", code=2
    ).stderr
    shown += matchrank("run", pipeline, env={"AWS_ACCESS_KEY_ID": "wrong-secret\n"}, code=2).stderr
    if not SEAWEEDFS:
        # The mock takes any secret. This is AWS's reply, which quotes the request.
        bucket.proxy.meddle = lambda x: refusal(403, "SignatureDoesNotMatch", str(x.headers))
    done = matchrank("run", pipeline, env={"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, code=2)
    assert "access is denied; check AWS_ACCESS_KEY_ID" in done.stderr
    assert not any(secret in shown + done.stderr for secret in [*KEYS.values(), "wrong-secret"])
    assert bucket.latest()["run_id"] == "first"


def test_a_server_that_stops_during_the_upload_leaves_latest_whole(matchrank, bucket, pipeline):
    matchrank("run", pipeline, "--run-id=first")
    puts = itertools.count()

    def stop_midway(request):
        if request.command != "PUT" or "/runs/" not in request.path or next(puts) < 5:
            return request.forward()
        bucket.proxy.stop()

    bucket.proxy.meddle = stop_midway
    done = matchrank("run", pipeline, "--run-id=second", code=1)
    assert f"cannot write {bucket.url}/out/runs/second/" in done.stderr
    assert bucket.latest()["run_id"] == "first" and bucket.names("out/runs/second")
    matchrank("run", pipeline, "--run-id=third", env={"AWS_ENDPOINT_URL": bucket.endpoint})
    assert bucket.latest()["run_id"] == "third" and not bucket.names("out/runs/second")


def test_passing_faults_and_lost_replies_are_retried(matchrank, bucket, pipeline):
    tried = set()

    def fail_once(request):
        if (request.command, request.path) in tried:
            return request.forward()
        tried.add((request.command, request.path))
        if is_put(request, ".json"):
            request.forward()
        return refusal(503, "SlowDown")

    bucket.proxy.meddle = fail_once
    matchrank("run", pipeline, "--run-id=first")
    assert bucket.latest()["run_id"] == "first"


@pytest.mark.parametrize("is_first", [True, False])
def test_of_two_racing_runs_one_publishes(matchrank, bucket, pipeline, is_first):
    if not is_first:
        matchrank("run", pipeline)
    both = threading.Barrier(2, timeout=120)
    # The mock checks a condition and writes in two steps.
    turns = threading.Semaphore(2 if SEAWEEDFS else 1)

    def hold_the_commit(request):
        if is_put(request, "/latest.json"):
            both.wait()
        with turns:
            return request.forward()

    def run(name):
        machine = {"XDG_CACHE_HOME": str(pipeline.with_name(name))}
        return matchrank("run", pipeline, f"--run-id={name}", env=machine, code=None).returncode

    bucket.proxy.meddle = hold_the_commit
    with ThreadPoolExecutor() as pool:
        codes = dict(zip(pool.map(run, "ab"), "ab", strict=True))
    assert set(codes) == {0, 4} and bucket.latest()["run_id"] == codes[0]
    assert json.loads(bucket.get("out/ledger.json"))["published"][-1] == codes[0]


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_a_condition_is_refused(matchrank, bucket, pipeline, header):
    matchrank("run", pipeline, "--run-id=first")

    def ignore(request):
        # The header is signed, so the write is made afresh without it.
        if request.command != "PUT" or header not in request.headers:
            return request.forward()
        bucket.put(request.path.removeprefix(f"/cohorts/{bucket.prefix}/"), request.body)
        return 200, [("ETag", '"written"')], b""

    bucket.proxy.meddle = ignore
    assert f"ignores `{header}`" in matchrank("run", pipeline, "--run-id=second", code=2).stderr
    assert bucket.latest()["run_id"] == "first"


def test_the_default_gate_stops_shuffled_lists_in_a_bucket(matchrank, bucket, sample, pipeline):
    matchrank("run", pipeline, "--run-id=first")
    choices = pd.read_parquet(sample.with_name("preferences.parquet"))
    choices["student_id"] = np.random.default_rng(0).permutation(2000)[choices.student_id - 1] + 1
    bucket.put("preferences.parquet", choices.to_parquet())
    elsewhere = {"XDG_CACHE_HOME": str(pipeline.with_name("elsewhere"))}
    done = matchrank("run", pipeline, env=elsewhere, code=3)
    assert "unchanged validation students" in done.stderr and bucket.latest()["run_id"] == "first"


def test_a_second_call_with_one_id_cannot_mix_its_files_in(matchrank, bucket, pipeline):
    bucket.proxy.meddle = lambda x: refusal(400, "Stop") if is_put(x, ".html") else x.forward()
    matchrank("run", pipeline, "--run-id=night", code=1)
    bucket.proxy.meddle = lambda request: request.forward()
    elsewhere = {"XDG_CACHE_HOME": str(pipeline.with_name("elsewhere"))}
    done = matchrank("run", pipeline, "--run-id=night", env=elsewhere, code=4)
    assert "with another result" in done.stderr
    matchrank("run", pipeline, "--run-id=night")
    assert bucket.latest()["run_id"] == "night"


def test_a_run_whose_files_the_winner_pruned_exits_4(matchrank, bucket, pipeline):
    elsewhere = {"XDG_CACHE_HOME": str(pipeline.with_name("elsewhere"))}

    def overtake(request):
        if not is_put(request, "/runs/slow/manifest.json"):
            return request.forward()
        matchrank("run", pipeline, "--run-id=fast", env=elsewhere)
        return refusal(400, "Gone")

    bucket.proxy.meddle = overtake
    assert "another run has published" in matchrank("run", pipeline, "--run-id=slow", code=4).stderr
    assert bucket.latest()["run_id"] == "fast"


def test_a_folder_named_like_a_file_may_have_a_marker(matchrank, bucket, pipeline):
    bucket.put("export/students.parquet/", b"")
    bucket.put("export/students.parquet/0.parquet", bucket.get("students.parquet"))
    spaced = {"XDG_CACHE_HOME": str(pipeline.with_name("my cache"))}
    for path in ("export", "export/students.parquet"):
        done = matchrank("run", pipeline, f"--set=students.path={bucket.url}/{path}", env=spaced)
        assert f"Published {bucket.url}/out/runs/" in done.stdout


def test_a_garbled_variable_or_pointer_is_an_error(matchrank, bucket, pipeline):
    for name, value in (("AWS_ENDPOINT_URL", "http://127.0.0.1:99999"), ("AWS_REGION", '"eu"')):
        assert name in matchrank("run", pipeline, env={name: value}, code=2).stderr
    bucket.put("out/latest.json", b'{"run_id": "/x"}')
    assert "names no run" in matchrank("recommend", f"{bucket.url}/out/latest", code=2).stderr


def test_a_run_survives_two_minutes_of_503(matchrank, bucket, pipeline, monkeypatch):
    monkeypatch.delenv("MATCHRANK_S3_RETRY_SECONDS")
    refused = []

    def go_down_midway(request):
        if (refused or is_put(request, ".html")) and (
            not refused or refused[-1] - refused[0] < 120
        ):
            refused.append(time.monotonic())
            return refusal(503, "ServiceUnavailable")
        return request.forward()

    bucket.proxy.meddle = go_down_midway
    matchrank("run", pipeline, "--run-id=night")
    assert bucket.latest()["run_id"] == "night" and refused[-1] - refused[0] >= 120


@pytest.mark.parametrize("fault", ["timeout", "conflict", "cut short", "cut short unannounced"])
def test_faults_that_object_store_gives_up_on_are_retried(matchrank, bucket, pipeline, fault):
    tried = set()

    def fail_once(request):
        is_open = {
            "timeout": request.command == "PUT",
            "conflict": "If-None-Match" in request.headers,
        }
        if request.path in tried or not is_open.get(fault, "list-type" in request.path):
            return request.forward()
        tried.add(request.path)
        if fault in is_open:
            return (
                refusal(400, "RequestTimeout")
                if fault == "timeout"
                else refusal(409, "ConditionalRequestConflict")
            )
        status, headers, body = request.forward()
        return status, headers if fault == "cut short" else [], body[:-30]

    bucket.proxy.meddle = fail_once
    matchrank("run", pipeline, "--run-id=night")
    assert tried and bucket.latest()["run_id"] == "night"


def test_a_conflict_that_lasts_is_not_blamed_on_another_run(matchrank, bucket, pipeline):
    conflict = refusal(409, "ConditionalRequestConflict")
    bucket.proxy.meddle = lambda x: conflict if is_put(x, "/latest.json") else x.forward()
    assert "cannot write" in matchrank("run", pipeline, code=1).stderr


@pytest.mark.parametrize("odd", ["logs//a.txt", "logs/../a.txt", f"{'x' * 300}/a.txt"])
def test_an_odd_key_matters_only_inside_the_table(matchrank, bucket, pipeline, odd):
    bucket.put("export/students-0.parquet", bucket.get("students.parquet"))
    bucket.put("export/stand-in", b"text")

    # Servers that keep objects as files cannot hold such keys, so the listing is made to show one.
    def rename(request):
        status, headers, body = request.forward()
        if "list-type" not in request.path:
            return status, headers, body
        return status, [], body.replace(b"export/stand-in", f"export/{odd}".encode())

    bucket.proxy.meddle = rename
    path = f"--set=students.path={bucket.url}/export"
    matchrank("run", pipeline, f"{path}/students-*.parquet", "--until=ingest")
    assert "a.txt` has a part that is" in matchrank("run", pipeline, path, code=2).stderr


def test_folder_markers_are_pruned_with_their_run(matchrank, bucket, pipeline):
    matchrank("run", pipeline, "--run-id=a")
    exchange = f"out/cache/exchange-{'0' * 24}"
    for marker in ("out/runs/a/", "out/runs/a/scores/", f"{exchange}/", f"{exchange}/tables/"):
        bucket.put(marker, b"")
    for night in "bc":
        matchrank("run", pipeline, f"--run-id={night}", "--set=keep=2")
    for folder in ("out/runs/a/", f"{exchange}/"):
        left = bucket.client.list_objects_v2(Bucket="cohorts", Prefix=f"{bucket.prefix}/{folder}")
        assert not left.get("Contents")


@pytest.mark.parametrize(
    ("given", "lacking"),
    [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ],
)
def test_half_of_a_source_of_keys_is_named(
    matchrank, bucket, pipeline, monkeypatch, given, lacking
):
    for name in KEYS:
        monkeypatch.delenv(name)
    # If the check failed, the request for the instance's role would stay on loopback too.
    proxy = f"http://127.0.0.1:{bucket.proxy.server_port}"
    done = matchrank("run", pipeline, env={given: proxy, "AWS_METADATA_ENDPOINT": proxy}, code=2)
    assert f"{given} needs {lacking}" in done.stderr and not bucket.proxy.seen


def test_copies_are_kept_while_their_lock_file_is_held(matchrank, sample, pipeline):
    copies = sample.parent / "machine/matchrank/downloads/of-another-host"
    copies.mkdir(parents=True)
    with (copies / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        matchrank("run", pipeline, "--until=ingest")
        assert copies.exists()
    matchrank("run", pipeline, "--until=ingest")
    assert not copies.exists()


def test_a_log_that_grows_in_the_bucket_gives_the_local_nights(board, bucket):
    log, warm = events(), {"train.warm_start": True}
    bucket.put("colleges.parquet", (board.folder / "colleges.parquet").read_bytes())
    names = {"output": "out", "colleges.path": "colleges.parquet", "preferences.path": "days/"}
    in_bucket = {key: f"{bucket.url}/{name}" for key, name in names.items()}
    before = log.time <= AS_OF - DAY
    for night, (new, known) in enumerate([(log[before], log[before]), (log[~before], log)]):
        bucket.put(f"days/{night}.parquet", new.to_parquet(index=False))
        board.attempt(warm | in_bucket)
        published = bucket.latest(copy=(copy := board.folder / f"copy{night}"))
        (copy / "manifest.json").write_text(json.dumps(published))
        assert_same_result(copy, board.put(preferences=known).night(warm))
    assert published["training"]["started_from"] and published["gate"]
    runs = (f"{bucket.url}/out/latest", board.folder / "out/latest")
    ours, local = (board.rankings(x, {"student_id": "person0001", "choices": [130]}) for x in runs)
    assert ours == local
