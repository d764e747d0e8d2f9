"""One million and ten million students, with 2,000 colleges and 64 features a side.

The features are raw numbers, and the lists hold five colleges. A run trains one epoch of RankNet
and keeps 64 dimensions. An epoch's rate counts 4 x 64 x 2,000 operations a training student.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from cohorts import FEATURES, repeat, write_dense
from command import Done, binary, run, score_alone
from command import measure as call
from dense_peers import SIDE
from results import Results
from throughput import first_epoch

STUDENTS = 1_000_000
COLLEGES = 2000
# A fixed amount of work a student, so that the two sizes can be compared.
KEYS: dict[str, object] = {
    "features.raw": True,
    "train.epochs": 1,
    "factorize.dimensions": FEATURES,
}


def peer(name: str, latest: Path) -> tuple[float, float]:
    done = call(sys.executable, Path(__file__).with_name("dense_peers.py"), name, latest)
    return float(done.output), done.peak_mib


def stages(done: Done) -> str:
    return ", ".join(f"{x['name']} {x['seconds']:.1f}" for x in done.manifest["stages"])


def with_seats(scratch: Path, pipeline: Path) -> Done:
    """The same model from the cache, with seats for nine students in ten, given out by lottery."""
    colleges = pd.read_parquet(scratch / "colleges.parquet")
    colleges.assign(seats=STUDENTS * 9 // (10 * COLLEGES)).to_parquet(scratch / "seats.parquet")
    keys = ("colleges.path=seats.parquet", "colleges.capacity=seats", "assign={}")
    return call(
        binary(), "run", pipeline, "--json", "--threads=2", *(f"--set={key}" for key in keys)
    )


def measure(results: Results, scratch: Path) -> None:
    pipeline, latest = write_dense(scratch, STUDENTS, COLLEGES, KEYS), scratch / "out" / "latest"
    million = run(pipeline)
    results.add(
        "whole run, 1,000,000 students",
        "matchrank",
        million.seconds,
        million.peak_mib,
        stages(million),
    )
    results.at_most("its peak GiB", million.peak_mib / 1024, 1.5)

    epoch = pd.read_parquet(latest / "history.parquet").seconds[0]
    rate = (
        4
        * FEATURES
        * COLLEGES
        * million.manifest["cohort"]["splits"]["train"]["students"]
        / epoch
        / 1e9
    )
    results.add("exact epoch", "matchrank", epoch, note=f"{rate:.0f} GFLOP/s")
    if results.is_first:
        product = peer("product", latest)[0]
        limit = 2 * SIDE**3 / product / 1e9
        results.show(f"product of {SIDE} x {SIDE}", "numpy", product, note=f"{limit:.0f} GFLOP/s")
        results.at_least("an epoch's rate over the product's", rate / limit, 0.7)

    scoring = score_alone(pipeline)
    results.add("top 10", "matchrank", scoring, note="written to Parquet")
    if results.is_first:
        peers = {x: peer(x, latest) for x in ("numpy", "faiss")}
        for name, (seconds, peak_mib) in peers.items():
            results.show("top 10", name, seconds, peak_mib, "the search alone")
        results.at_least("faiss' search over scoring", peers["faiss"][0] / scoring, 3)

    flags = ("--json", "--threads=2", "--set=score.matrix=true", "--until=score")
    matrix = call(binary(), "run", pipeline, *flags)
    results.add(
        "top 10 and the matrix", "matchrank", matrix.stage_seconds("score"), matrix.peak_mib
    )
    results.at_most(
        "peak of writing the matrix, over the whole run's", matrix.peak_mib / million.peak_mib, 1
    )
    results.at_least("two threads over one", first_epoch(pipeline, threads=1)[0] / epoch, 1.8)

    seated = with_seats(scratch, pipeline)
    results.add(
        "assign 1,000,000 students", "matchrank", seated.stage_seconds("assign"), seated.peak_mib
    )
    results.at_most(
        "assigning them over one epoch's train stage",
        seated.stage_seconds("assign") / million.stage_seconds("train"),
        1,
    )

    if not results.wants(task := "whole run, 10,000,000 students"):
        return
    shutil.rmtree(scratch / "out")
    repeat(scratch, 10)
    ten = run(pipeline)
    results.add(task, "matchrank", ten.seconds, ten.peak_mib, stages(ten))
    results.at_most(
        "ten million students' time over one million's", ten.seconds / million.seconds, 11
    )
    results.at_most("ten million students' peak GiB", ten.peak_mib / 1024, 2)
