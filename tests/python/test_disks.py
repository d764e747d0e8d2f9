"""Disks that are not a local one, imitated by replacing a few calls of the C library."""

import json
import subprocess

import pytest
from blake3 import blake3

SYMLINK = "int symlink(const char *a, const char *b) { errno = %s; return -1; }"
LINKS_AND_FAILS = """int linkat(int a, const char *b, int c, const char *d, int e) {
    syscall(SYS_linkat, a, b, c, d, e); errno = EEXIST; return -1; }"""
LINKS_NOTHING = """int linkat(int a, const char *b, int c, const char *d, int e) {
    if (strstr(d, "report.html")) return close(creat(d, 0644));
    return syscall(SYS_linkat, a, b, c, d, e); }"""


@pytest.fixture
def disk(tmp_path):
    """The variables that put some C in the library's place."""

    def build(code):
        headers = ("errno.h", "fcntl.h", "string.h", "sys/syscall.h", "unistd.h")
        source = "".join(f"#include <{name}>\n" for name in headers) + code
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "disk.so"]
        subprocess.run(command, input=source, text=True, check=True)
        return {"LD_PRELOAD": str(tmp_path / "disk.so")}

    return build


def published(sample):
    """The id of the run that the pointer names, once its files are seen to be whole."""
    run_id = json.loads((sample.parent / "out/latest.json").read_text())["run_id"]
    run = sample.parent / "out/runs" / run_id
    for name, file in json.loads((run / "manifest.json").read_text())["files"].items():
        assert blake3((run / name).read_bytes()).hexdigest() == file["blake3"]
    return run_id


def test_the_pointer_alone_serves_where_there_are_no_symbolic_links(matchrank, sample, disk):
    env, latest = disk(SYMLINK % "EPERM"), sample.parent / "out/latest"
    for seed, night in enumerate("ab"):
        done = matchrank("run", sample, f"--run-id={night}", f"--set=seed={seed}", env=env)
        assert "must read latest.json" in done.stderr and published(sample) == night
    assert "must read latest.json" in matchrank("rollback", sample, env=env).stderr
    assert json.loads(matchrank("recommend", latest, stdin="{}", env=env).stdout)["run_id"] == "a"
    matchrank("run", sample, "--set=model=out/latest", "--set=output=again", env=env)
    assert not latest.is_symlink()


def test_a_disk_that_fills_after_the_commit_is_a_warning(matchrank, sample, disk):
    matchrank("run", sample, "--run-id=a")
    done = matchrank("run", sample, "--run-id=b", env=disk(SYMLINK % "ENOSPC"))
    assert "No space left" in done.stderr and published(sample) == "b"
    assert not (sample.parent / "out/latest").exists()
    matchrank("status", sample)
    assert (sample.parent / "out/latest").resolve().name == "b"


def test_a_link_that_is_made_and_reported_as_failed_empties_nothing(matchrank, sample, disk):
    matchrank("run", sample, "--run-id=a", env=disk(LINKS_AND_FAILS))
    assert published(sample) == "a"


def test_a_file_that_does_not_arrive_whole_is_not_published(matchrank, sample, disk):
    matchrank("run", sample, "--run-id=a")
    done = matchrank("run", sample, "--run-id=b", env=disk(LINKS_NOTHING), code=1)
    assert "report.html" in done.stderr and published(sample) == "a"
