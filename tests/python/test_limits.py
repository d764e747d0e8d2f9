"""Small files that stand for huge ones, under a cap on memory and on processor time."""

import gzip
import json
import resource
import subprocess
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tables import sample_table

# The allocator reserves address space a GiB at a time, so the cap is far above what is used.
CAPS = {resource.RLIMIT_AS: 3 << 30, resource.RLIMIT_CPU: 20}


def capped(*arguments, stdin=""):
    def cap():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    command = ["matchrank", *arguments]
    options = {"capture_output": True, "text": True, "preexec_fn": cap}
    return subprocess.run(command, input=stdin, check=False, **options)


def ingest(sample, *keys):
    return capped("run", sample, "--until=ingest", "--threads=2", *(f"--set={x}" for x in keys))


def refuses(sample, path, words):
    done = ingest(sample, f"students.path={path}")
    assert done.returncode == 2 and words in done.stderr, done.stderr


def put(sample, column, **options):
    table = sample_table("students").append_column("extra", column)
    pq.write_table(table, sample.with_name("table.parquet"), **options)


def test_a_structs_fields_cost_what_columns_do_and_count_as_columns(sample):
    values = np.random.default_rng(0).standard_normal(2000, np.float32)
    put(sample, pa.StructArray.from_arrays([values] * 3000, [f"f{x}" for x in range(3000)]))
    assert ingest(sample, "students.path=table.parquet").returncode == 0
    empty = pa.nulls(2000, pa.int8())
    put(sample, pa.StructArray.from_arrays([empty] * 10_000, [f"f{x}" for x in range(10_000)]))
    refuses(sample, "table.parquet", "more than 10000 columns")


def test_lists_nested_a_thousand_deep(sample):
    kind = pa.int8()
    for _ in range(1000):
        kind = pa.list_(kind)
    put(sample, pa.nulls(2000, kind), store_schema=False)
    refuses(sample, "table.parquet", "more than 64 levels")


def test_a_dictionary_of_long_texts(sample):
    texts = pa.DictionaryArray.from_arrays([0, 1] * 1000, ["a" * 2**21, "b" * 2**21])
    put(sample, texts, dictionary_pagesize_limit=2**24, write_statistics=False)
    refuses(sample, "table.parquet", "repeats long texts")
    assert (
        ingest(sample, "students.path=table.parquet", "students.ignore=['extra']").returncode == 0
    )


def test_a_gzip_of_one_line_over_and_over(sample):
    for line in (b"1,1\n", b"1," + b"x" * 9000 + b"\n", b"x"):
        member = gzip.compress(line * (2**24 // len(line)))
        sample.with_name("table.gz").write_bytes(gzip.compress(b"student_id,a\n") + member * 900)
        refuses(sample, "table.gz", "unpacks to over")


def test_a_wide_header_over_short_rows(sample):
    header = ",".join(["student_id", *(f"c{x}" for x in range(9999))])
    rows = "".join(f"\n{row},1" for row in range(50_000))
    sample.with_name("table.csv").write_text(header + rows + "\n")
    refuses(sample, "table.csv", "shorter than the header")


def test_a_quote_that_never_closes(sample):
    sample.with_name("table.csv").write_text('student_id,a\n1,"' + "2,3\n" * 2**25)
    refuses(sample, "table.csv", "line 2: the row is longer than 64 MiB")


def test_a_workbook_that_unpacks_to_gigabytes(sample):
    book = sample.with_name("table.xlsx")
    with zipfile.ZipFile(book, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        archive.writestr("xl/worksheets/sheet1.xml", b"<c><v>1</v></c>" * 30_000_000)
    refuses(sample, book, "too large")
    cell = '<table:table-cell office:value-type="float" table:number-columns-repeated="9000"/>'
    row = f'<table:table-row table:number-rows-repeated="999999">{cell}</table:table-row>'
    with zipfile.ZipFile(book, "w") as archive:
        archive.writestr("content.xml", f"<table:table>{row}</table:table>")
    refuses(sample, book, "too large")


def test_a_line_of_many_values_or_one_long_key(matchrank, sample):
    matchrank("run", sample)
    long = "k" * 15_000_000
    lines = [{"choices": [{"a": 1}] * 1_500_000}, {long: 1}, {"profile": {long: 1}}, {}]
    stdin = "".join(json.dumps(line) + "\n" for line in lines)
    done = capped("recommend", sample.parent / "out/latest", stdin=stdin)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert ["error" in answer for answer in answers] == [True, True, False, False]
    assert "200000 values" in answers[0]["error"] and len(done.stdout + done.stderr) < 5000


def test_a_file_that_is_cut_short_while_it_is_read_is_named(sample):
    values = np.random.default_rng(0).standard_normal((400, 2000))
    put(sample, pa.StructArray.from_arrays(values, [f"f{x}" for x in range(400)]))
    file = sample.with_name("table.parquet")
    command = ["matchrank", "run", sample, "--threads=1", f"--set=students.path={file}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        # The stage's folder is made after the files are listed, and before their columns are read.
        while not any(sample.parent.glob("out/cache/ingest-*")) and process.poll() is None:
            pass
        with file.open("r+b") as open_file:
            open_file.truncate(100_000)
        assert "table.parquet: it changed while it was read" in process.communicate()[1]
    assert process.returncode == 1
