"""Delta tables give the scores of the same rows in plain Parquet."""

import json
import struct
import uuid
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from tables import TABLES, refusal, run, sample_table, scores, upload

DELTA, DROP = "students.path=delta", "preferences.unknown_ids=drop"
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def in_parquet(matchrank, sample, table):
    pq.write_table(table, sample.with_name("plain.parquet"))
    return scores(matchrank, sample, "students.path=plain.parquet", DROP)


@pytest.mark.parametrize("partitions", [None, ["region", "first_generation"]])
def test_every_version_after_an_overwrite_a_delete_a_merge_and_a_checkpoint(
    matchrank, sample, bucket, partitions
):
    folder, students = sample.with_name("delta"), sample_table("students")
    odd = pc.replace_substring(students["region"], "Coast", "Côte d'Or 100%")
    odd = pc.if_else(pc.equal(odd, "East"), None, odd)
    students = students.set_column(students.column_names.index("region"), "region", odd)
    write_deltalake(folder, students.slice(0, 500), partition_by=partitions)
    write_deltalake(folder, students.slice(0, 1800), partition_by=partitions, mode="overwrite")
    DeltaTable(folder).delete("student_id % 10 = 3")
    changed = students.slice(1500)
    changed = changed.set_column(1, changed.field(1), changed[1].take(np.arange(500)[::-1]))
    merge = DeltaTable(folder).merge(changed, "s.student_id = t.student_id", "s", "t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    DeltaTable(folder).create_checkpoint()
    DeltaTable(folder).delete("student_id < 20")
    upload(bucket, folder)
    for version in (None, 0, 1, 2, 3):
        table = DeltaTable(folder, version)
        plain = in_parquet(matchrank, sample, table.to_pyarrow_table(engine="datafusion"))
        pinned = [] if version is None else [f"students.version={version}"]
        for path in (DELTA, f"students.path={bucket.url}/delta"):
            assert np.array_equal(scores(matchrank, sample, path, DROP, *pinned), plain)
            manifest = json.loads((sample.parent / "out/latest/manifest.json").read_text())
            assert manifest["inputs"]["students"]["version"] == table.version()
    if partitions:
        inside = f"students.path={bucket.url}/delta/region=North"
        assert "inside a Delta table" in refusal(matchrank, sample, inside)


@pytest.mark.parametrize("name", TABLES)
def test_the_version_is_in_the_cache_key(matchrank, sample, name):
    def ingested(*keys):
        done = run(matchrank, sample, f"{name}.path=delta", DROP, *keys)
        return not json.loads(done.stdout)["stages"][0]["cached"]

    folder = sample.with_name("delta")
    write_deltalake(folder, sample_table(name))
    assert ingested() and not ingested() and ingested(f"{name}.version=0")
    write_deltalake(folder, sample_table(name).slice(1), mode="overwrite")
    assert ingested() and not ingested(f"{name}.version=0")
    assert "version 7" in refusal(matchrank, sample, f"{name}.path=delta", f"{name}.version=7")
    DeltaTable(folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "VACUUM" in refusal(matchrank, sample, f"{name}.path=delta", f"{name}.version=0")
    assert "not a Delta table" in refusal(matchrank, sample, f"{name}.version=0")


def commit(folder, version, **actions):
    lines = (json.dumps({kind: action}) + "\n" for kind, action in actions.items())
    (folder / f"_delta_log/{version:020}.json").write_text("".join(lines))


def first_commit(folder):
    lines = (folder / f"_delta_log/{0:020}.json").read_text().splitlines()
    return {kind: action for line in lines for kind, action in json.loads(line).items()}


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return versions | {"readerFeatures": features, "writerFeatures": features}


def deletion_vector(folder, rows):
    """A file with one small roaring bitmap, laid out as the Delta protocol says."""
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    bitmap, name = header + struct.pack(f"<{len(rows)}H", *rows), uuid.UUID(int=7)
    size, checksum = struct.pack(">I", len(bitmap)), struct.pack(">I", zlib.crc32(bitmap))
    (folder / f"deletion_vector_{name}.bin").write_bytes(b"\1" + size + bitmap + checksum)
    words = struct.unpack(">4I", name.bytes)
    spelled = "".join(Z85[word // 85**power % 85] for word in words for power in (4, 3, 2, 1, 0))
    place = {"storageType": "u", "pathOrInlineDv": spelled, "offset": 1}
    return place | {"sizeInBytes": len(bitmap), "cardinality": len(rows)}


def test_deletion_vectors_and_renamed_columns(matchrank, sample, bucket):
    # deltalake writes neither, so the second commit is made here.
    folder, students = sample.with_name("delta"), sample_table("students")
    students = students.append_column("home", pa.array({"floor": x % 4} for x in range(2000)))
    write_deltalake(folder, students)
    first, deleted = first_commit(folder), list(range(3, 2000, 7))
    schema, numbers = json.loads(first["metaData"]["schemaString"]), iter(range(1, 99))
    [floor] = schema["fields"][-1]["type"]["fields"]
    added = {"name": "added", "type": "long", "nullable": True}
    schema["fields"] = [x for x in schema["fields"] if x["name"] != "income"] + [added]
    for field in (*schema["fields"], floor):
        marks = {"id": next(numbers), "physicalName": field["name"]}
        field["metadata"] = {f"delta.columnMapping.{key}": x for key, x in marks.items()}
        field["name"] = {"gpa": "income", "floor": "storey"}.get(field["name"], field["name"])
    mapping = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "99"}
    commit(
        folder,
        1,
        protocol=protocol("deletionVectors", "columnMapping"),
        metaData=first["metaData"] | {"schemaString": json.dumps(schema), "configuration": mapping},
        remove={"path": first["add"]["path"], "dataChange": True},
        add=first["add"] | {"deletionVector": deletion_vector(folder, deleted)},
    )
    live = students.drop(["income"]).flatten().take(np.delete(np.arange(2000), deleted))
    plain = in_parquet(matchrank, sample, live.rename_columns({"gpa": "income"}))
    upload(bucket, folder)
    for path in (DELTA, f"students.path={bucket.url}/delta"):
        assert np.array_equal(scores(matchrank, sample, path, DROP), plain)
    run(matchrank, sample, DELTA, DROP, "students.columns=['home.storey']")
    assert "no column `gpa`" in refusal(matchrank, sample, DELTA, "students.columns=['gpa']")


def test_an_unsupported_feature_or_a_damaged_log_is_named(matchrank, sample):
    folder = sample.with_name("delta")
    write_deltalake(folder, sample_table("students"))
    commit(folder, 1, protocol=protocol("rowFolding"))
    message = refusal(matchrank, sample, DELTA)
    assert "not supported" in message and "rowFolding" in message
    (folder / f"_delta_log/{1:020}.json").write_text('{"add": {"pa')
    assert "log is damaged" in refusal(matchrank, sample, DELTA)
    run(matchrank, sample, DELTA, "students.version=0")
    assert "log is damaged" in matchrank("shard", "drive", sample, f"--set={DELTA}", code=2).stderr


def test_columns_that_are_mapped_by_id_are_found_under_any_name(matchrank, sample):
    folder, students = sample.with_name("delta"), sample_table("students")
    write_deltalake(folder, students)
    first = first_commit(folder)
    schema = json.loads(first["metaData"]["schemaString"])
    for number, field in enumerate(schema["fields"], 1):
        marks = {"id": number, "physicalName": field["name"]}
        field["metadata"] = {f"delta.columnMapping.{key}": x for key, x in marks.items()}
    names = {"gpa": "income", "income": "gpa", "region": "earlier_name"}
    fields = [
        x.with_name(names.get(x.name, x.name)).with_metadata({"PARQUET:field_id": str(number)})
        for number, x in enumerate(students.schema, 1)
    ]
    stored = pa.Table.from_arrays(students.columns, schema=pa.schema(fields))
    pq.write_table(stored, folder / first["add"]["path"])
    mapping = {"delta.columnMapping.mode": "id", "delta.columnMapping.maxColumnId": "99"}
    metadata = first["metaData"] | {"schemaString": json.dumps(schema), "configuration": mapping}
    commit(folder, 1, protocol=protocol("columnMapping"), metaData=metadata)
    assert np.array_equal(scores(matchrank, sample, DELTA), scores(matchrank, sample))


def test_a_widened_decimal_keeps_its_value(matchrank, sample):
    folder, students = sample.with_name("delta"), sample_table("students")
    at, clean = students.column_names.index("gpa"), scores(matchrank, sample)
    narrow, wide = (
        students.set_column(at, "gpa", students["gpa"].cast(pa.decimal128(digits, digits - 1)))
        for digits in (3, 4)
    )
    write_deltalake(folder, wide.slice(0, 1000))
    write_deltalake(folder, wide.slice(1000), mode="append")
    pq.write_table(narrow.slice(0, 1000), folder / first_commit(folder)["add"]["path"])
    assert np.array_equal(scores(matchrank, sample, DELTA, "input.decimal=,"), clean)


def test_the_last_of_repeated_rows_goes_by_their_time_and_not_by_their_files(matchrank, sample):
    folder, choices = sample.with_name("delta"), sample_table("preferences").to_pandas()
    earlier = choices.assign(
        rank=99 - choices["rank"], submitted_at=np.datetime64("2025-09-01", "us")
    )
    write_deltalake(folder, earlier)
    later = choices.assign(submitted_at=np.datetime64("2025-09-02", "us"))
    write_deltalake(folder, later, mode="append")
    # This rewrites the first file, which is then the newest.
    DeltaTable(folder).delete("student_id = 1 and rank > 50")
    keys = ("preferences.path=delta", "preferences.repeats=last")
    assert np.array_equal(scores(matchrank, sample, *keys), scores(matchrank, sample))
    untimed = DeltaTable(folder).to_pyarrow_table(engine="datafusion").drop(["submitted_at"])
    write_deltalake(folder, untimed, mode="overwrite", schema_mode="overwrite")
    assert "cannot tell which is the later" in refusal(matchrank, sample, *keys)


def test_a_commit_during_a_listing_is_not_taken_for_a_vacuum(matchrank, sample, bucket):
    folder, students = sample.with_name("delta"), sample_table("students")
    write_deltalake(folder, students)
    upload(bucket, folder)
    write_deltalake(folder, students.slice(1), mode="overwrite")
    [added] = (x.rsplit("/", 1)[1] for x in DeltaTable(folder).file_uris())

    def commit_between_pages(request):
        """The listing has passed the new file's place when the commit lands, but not the log's."""
        if "list-type" not in request.path or "_delta_log" in request.path:
            return request.forward()
        bucket.proxy.meddle = type(request).forward
        upload(bucket, folder)
        status, headers, body = request.forward()
        entries = body.split(b"<Contents>")
        kept = (
            x.split(b"</Contents>")[1] if added.encode() in x else b"<Contents>" + x
            for x in entries[1:]
        )
        headers = [x for x in headers if x[0].lower() != "content-length"]
        return status, headers, entries[0] + b"".join(kept)

    bucket.proxy.meddle = commit_between_pages
    done = run(matchrank, sample, f"students.path={bucket.url}/delta")
    assert json.loads(done.stdout)["inputs"]["students"]["version"] == 0
    assert f"{1:020}.json" in bucket.names("delta/_delta_log")
