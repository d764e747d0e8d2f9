"""The Python module in its process: errors, signals, threads, forks, progress and imports."""

import contextlib
import fcntl
import multiprocessing
import os
import pty
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT
from module import SETTINGS, fitted, tables

import matchrank as mr

PATHS = [str(ROOT / f"data/{x}.parquet") for x in ("students", "colleges", "preferences")]
# With no validation students, nothing stops it early.
ENDLESS = {"train": {"epochs": 10**9, "loss": "ranknet"}, "split": {"validation": 0}}


def python(code, **arguments):
    script = f"import matchrank, sys\npaths = {PATHS}\n{code}"
    return subprocess.Popen([sys.executable, "-c", script], text=True, **arguments)


def test_a_bad_table_raises_the_commands_message(sample, matchrank):
    students, colleges, preferences = tables()
    preferences.loc[7, "college_id"] = 999
    students.loc[3, "student_id"] = 1
    students.to_parquet(sample.with_name("students.parquet"))
    preferences.to_parquet(sample.with_name("preferences.parquet"))
    told = matchrank("run", sample, code=2).stderr.split("error: ")[1].strip()
    with pytest.raises(mr.InputError) as caught:
        mr.fit(students, colleges, preferences, SETTINGS)
    assert str(caught.value) == told.replace(f"{sample.parent}/", "").replace(".parquet", "")
    with pytest.raises(mr.InputError) as caught:
        mr.run(sample)
    assert str(caught.value) == told


def failing_stream():
    def batches():
        yield pa.record_batch({"student_id": [1]})
        raise OSError("the connection was lost")

    return pa.RecordBatchReader.from_batches(pa.schema({"student_id": pa.int64()}), batches())


def test_bad_arguments_are_input_errors(tmp_path):
    (students, colleges, preferences), model, circular = tables(), fitted(), {}
    circular["train"] = circular

    def fit(table=students, **arguments):
        return lambda: mr.fit(table, colleges, preferences, **arguments)

    for call, words in [
        (fit(None), "None is not a table"),
        (fit([1, 2]), "a list is not a table"),
        (fit(pl.from_pandas(students).lazy()), "collect"),
        (fit(students.student_id), "cannot be read as a table"),
        (fit(failing_stream()), "connection was lost"),
        (fit(pd.DataFrame()), "empty"),
        (fit(students.head(0)), "empty"),
        (fit(pd.concat([students, students.gpa], axis=1)), "gpa"),
        (fit(tmp_path / "absent.csv"), "no such file"),
        (fit(settings={"train": {"epoch": 3}}), "nearest known one is `train.epochs`"),
        (fit(settings={"train": 3}), "is a section"),
        (fit(settings={"train.l2": float("nan")}), "`train.l2` takes no nan"),
        (fit(settings={"seed": 2**70}), "seed"),
        (fit(settings={"gate": {}}), "matchrank.run"),
        (fit(settings=circular), "nested"),
        (fit(settings="pipeline.toml"), "takes a dict"),
        (fit(threads=-1), "`threads`"),
        (lambda: model.recommend(students, 0), "`top_k`"),
        (lambda: model.recommend(students.drop(columns="gpa")), "no column `gpa`"),
        (lambda: model.recommend(students.drop(columns="student_id")), "no column `student_id`"),
        (lambda: model.recommend({"gpa": "high"}), "gpa"),
        (lambda: model.recommend({"interest": "\ud800"}), "cannot be read"),
        (lambda: model.recommend({}, choices="104"), "list of college ids"),
        (lambda: model.scores(students, pairs=preferences), "no use for `pairs`"),
        (lambda: model.explain({}, 999), "999"),
        (lambda: model.explain(17, 101), "takes a dict"),
        (lambda: model.simulate(students, draws=0), "`simulate.draws`"),
        (lambda: model.simulate(students, scenarios=[{"name": "a", "close": [9]}]), "scenario `a`"),
        (lambda: mr.load(tmp_path), "whole run"),
        (lambda: mr.run({"output": tmp_path}), "`students.path` is missing"),
    ]:
        with pytest.raises(mr.InputError, match=words):
            call()


def test_a_held_output_is_a_conflict_and_a_failing_disk_is_the_machines(sample):
    mr.run(sample)
    with open(sample.with_name("out") / ".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(mr.ConflictError, match="another run holds"):
            mr.run(sample)
    with pytest.raises(mr.MachineError, match="cannot create"):
        fitted().save(sample / "below a file")


def test_a_column_of_any_type_is_used_or_warned_of():
    students, colleges, preferences = (pa.table(x) for x in tables())
    odd = {
        "bytes": pa.array([b"\xff"] * 2000),
        "nothing": pa.nulls(2000),
        "map": pa.array([[("a", 1)]] * 2000, pa.map_(pa.string(), pa.int64())),
        "interval": pa.array([(1, 2, 3)] * 2000, pa.month_day_nano_interval()),
        "runs": pa.RunEndEncodedArray.from_arrays([1000, 2000], ["a", "b"]),
        "half": pa.array(np.arange(2000, dtype=np.float16)),
    }
    for name, column in odd.items():
        students = students.append_column(name, column)
    with pytest.warns(mr.DataWarning, match="is left out"):
        assert np.isfinite(mr.fit(students, colleges, preferences).scores(students)).all()


def test_ctrl_c_stops_a_fit_during_which_other_threads_run():
    code = f"""
import os, signal, threading
from matchrank._progress import Call
is_training = threading.Event()
Call.advanced = lambda *_: None
Call.noted = lambda *_: is_training.set()
threading.Thread(target=lambda: is_training.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
try:
    matchrank.fit(*paths, {ENDLESS})
except KeyboardInterrupt:
    print(len(matchrank.fit(*paths).college_ids))
"""
    with python(code, stdout=subprocess.PIPE) as child:
        try:
            assert child.communicate(timeout=120)[0] == "60\n"
        finally:
            child.kill()


def test_progress_shows_in_a_terminal_and_not_in_a_log():
    ours, theirs = pty.openpty()
    with python(f"matchrank.fit(*paths, {ENDLESS})", stderr=theirs) as child:
        os.close(theirs)
        shown = b""
        while b"epoch" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 4096)
        child.kill()
    assert b"train" in shown and b"epoch" in shown
    code = (
        "matchrank._progress.DELAY_SECONDS = 0; matchrank.fit(*paths, {'colleges.label': 'name'})"
    )
    assert python(code, stderr=subprocess.PIPE).communicate()[1] == ""


def test_a_fit_and_a_simulation_need_no_disk_and_neither_pandas_nor_polars():
    code = """
import resource
class Absent:
    def find_spec(name, *_):
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
import pyarrow.parquet as pq
tables = [pq.ParquetFile(path).read() for path in paths]
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
model = matchrank.fit(*tables)
print(len(model.recommend(tables[0])), len(model.simulate(tables[0], draws=2).summary))
"""
    assert python(code, stdout=subprocess.PIPE).communicate()[0] == "20000 3\n"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_and_a_server_are_shared_by_threads_and_forks(sample, bucket):
    students, run = pa.table(tables()[0]), mr.run(sample, {"output": bucket.url})
    model, server, done = run.model, mr.Server(run), threading.Event()

    def ask(_=None):
        one = model.recommend(students.slice(0, 1).to_pylist()[0])
        return model.recommend(students), one, server.answer({"student_id": 17})

    def keep_asking():
        while not done.is_set():
            ask()

    def in_child():
        sys.exit(ask() != wanted or len(mr.fit(*PATHS).college_ids) != 60)

    wanted = ask()
    with ThreadPoolExecutor(4) as pool, contextlib.ExitStack() as stack:
        assert list(pool.map(ask, range(16))) == [wanted] * 16
        stack.callback(done.set)
        pool.submit(keep_asking)
        for _ in range(3):
            child = multiprocessing.get_context("fork").Process(target=in_child)
            child.start()
            child.join(120)
            child.kill()
            assert child.exitcode == 0


def test_the_wheels_command_has_the_binarys_exit_codes(sample):
    command = [os.path.join(os.path.dirname(sys.executable), "matchrank"), "run", sample]
    assert subprocess.run([*command, "--set=keep=0"], check=False).returncode == 2
    endless = [f"--set={x}.{key}={value}" for x in ENDLESS for key, value in ENDLESS[x].items()]
    with subprocess.Popen([*command, *endless], stderr=subprocess.PIPE, text=True) as child:
        assert any("epoch" in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        child.stderr.read()
    assert child.returncode == 130
