"""Five million students from CSV, beside the same from Parquet."""

import shutil
from pathlib import Path

import pyarrow.csv
import pyarrow.dataset
from cohorts import repeat, write_dense
from command import run
from results import Results
from students import KEYS

STUDENTS = 500_000
TIMES = 10
# Few, so that the memory is that of reading the tables.
COLLEGES = 100


def measure(results: Results, scratch: Path) -> None:
    pipeline = write_dense(scratch, STUDENTS, COLLEGES, KEYS)
    repeat(scratch, TIMES)
    flags = []
    for name in ("students", "colleges", "preferences"):
        table = pyarrow.dataset.dataset(scratch / f"{name}.parquet")
        with pyarrow.csv.CSVWriter(scratch / f"{name}.csv", table.schema) as writer:
            for batch in table.to_batches():
                writer.write_batch(batch)
        flags.append(f"--set={name}.path={name}.csv")
    runs = {}
    for name, own in (("Parquet", []), ("CSV", flags)):
        runs[name] = done = run(pipeline, *own)
        note = f"ingest {done.stage_seconds('ingest'):.1f}"
        results.add("whole run, 5,000,000 students", name, done.seconds, done.peak_mib, note)
        shutil.rmtree(scratch / "out")
    ratio = runs["CSV"].peak_mib / runs["Parquet"].peak_mib
    results.at_most("their peak from CSV, over that from Parquet", ratio, 1.5)
