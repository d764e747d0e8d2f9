"""Workbooks, as other programs write them, give the scores of the same tables in Parquet."""

import tomllib
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from msoffcrypto.format.ooxml import OOXMLFile
from tables import TABLES, refusal, run, sample_table, scores

IN_BOOK = [f"{name}.path=book.xlsx" for name in TABLES]


def rows_of(name):
    table = sample_table(name)
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def save(path, sheets):
    if path.suffix == ".ods":
        with pd.ExcelWriter(path) as book:
            for name, rows in sheets.items():
                frame = pd.DataFrame(map(dict, map(enumerate, rows)), dtype=object)
                frame.to_excel(book, sheet_name=name, header=False, index=False)
    elif path.suffix == ".xls":
        book, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for at, row in enumerate(rows):
                for column, cell in enumerate(row):
                    sheet.write(at, column, cell, *[dated] * hasattr(cell, "year"))
        book.save(path)
    else:
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path)


def as_typed(rows):
    """With a title, a margin, an empty row, some numbers as text, and a total."""
    header, *body = rows
    for row in body[::7]:
        row[:] = [str(cell) if type(cell) in (int, float) else cell for cell in row]
    rows = [header, *body[:9], [], *body[9:], [], ["Total", None, len(body)], ["From the registry"]]
    return [["Autumn intake"], [], *([None, *row] for row in rows)]


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_the_three_tables_may_be_sheets_of_one_file(matchrank, sample, extension):
    book = sample.with_name(f"book.{extension}")
    sheets = {f"Sheet{at}": as_typed(rows_of(name)) for at, name in enumerate(reversed(TABLES))}
    save(book, {"Notes": [["Ask the registry"]], **sheets})
    clean = scores(matchrank, sample)
    assert np.array_equal(scores(matchrank, sample, *(f"{x}.path={book}" for x in TABLES)), clean)
    sample.write_text(matchrank("init", book, book, book).stdout)
    assert [tomllib.loads(sample.read_text())[x]["sheet"] for x in TABLES] == [*reversed(sheets)]
    assert np.array_equal(scores(matchrank, sample), clean)


def test_init_finds_the_sheets_of_a_form_under_other_names(matchrank, sample):
    students, colleges, choices = (rows_of(name) for name in TABLES)
    students[0][0], colleges[0][0] = "Number", "Code"
    names = {row[0]: row[colleges[0].index("name")] for row in colleges}
    lists = {}
    for student, college, _ in choices[1:]:
        lists[student] = lists.get(student, "") + names[college] + ";"
    header = ["Id", "Start time", "Completion time", "Your number", "Rank them, best first"]
    answers = [[at + 1, None, None, *row] for at, row in enumerate(reversed(lists.items()))]
    book = sample.with_name("book.xlsx")
    save(book, {"Form1": [header, *answers], "Offer": colleges, "Intake": students})
    clean = scores(matchrank, sample)
    sample.write_text(matchrank("init", book, book, book).stdout)
    assert np.array_equal(scores(matchrank, sample), clean)


@pytest.mark.parametrize("name", TABLES)
def test_of_several_sheets_the_named_one_is_read(matchrank, sample, name):
    rows, path = rows_of(name), f"{name}.path=book.xlsx"
    save(sample.with_name("book.xlsx"), {"2025": rows[:-1], "2026": rows})
    keys = (path, "preferences.unknown_ids=drop")
    clean = scores(matchrank, sample)
    assert np.array_equal(scores(matchrank, sample, *keys, f"{name}.sheet=2026"), clean)
    assert not np.array_equal(scores(matchrank, sample, *keys, f"{name}.sheet=2025"), clean)
    assert f"set `{name}.sheet` to one of `2025`, `2026`" in refusal(matchrank, sample, path)
    assert "the nearest is `2026`" in refusal(matchrank, sample, path, f"{name}.sheet=20266")
    assert "not a workbook" in refusal(matchrank, sample, f"{name}.sheet=2026")


def test_a_formula_gives_its_result_and_a_stored_fraction_stays_one(matchrank, sample):
    rows = rows_of("students")
    gpa = rows[0].index("gpa")
    for at, row in enumerate(rows[1:]):
        row[gpa] = round(1.001 + at % 400 / 200, 3)
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    frame.to_parquet(sample.with_name("students.parquet"))
    clean = scores(matchrank, sample)
    for text in (None, "1,001"):
        options = {"default_date_format": "dd/mm/yy"}
        with xlsxwriter.Workbook(sample.with_name("book.xlsx"), options) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
                if at % 2:
                    sheet.write_formula(at, gpa, f"={row[gpa]}+0", None, row[gpa])
            if text:
                sheet.write_string(1, gpa, text)
            sheet.write_string(20_000, 16_000, "a far-off note")
        assert np.array_equal(scores(matchrank, sample, IN_BOOK[0], "input.decimal=,"), clean)
    assert "`1,001` (row 2 of sheet `Sheet1`)" in refusal(matchrank, sample, IN_BOOK[0])

    rows[5][gpa] = "=1+2"
    save(sample.with_name("book.xlsx"), {"A": rows})
    assert "row 6 of sheet `A`: the formula" in refusal(matchrank, sample, IN_BOOK[0])
    run(matchrank, sample, IN_BOOK[0], "students.ignore=['gpa']")


def test_a_damaged_or_encrypted_workbook_is_named_as_such(matchrank, sample):
    for extension in ("xls", "ods", "xlsx"):
        book = sample.with_name(f"whole.{extension}")
        save(book, {"A": rows_of("colleges")})
        whole = book.read_bytes()
        sample.with_name("book.xlsx").write_bytes(whole[: len(whole) // 2])
        assert "workbook is truncated or damaged" in refusal(matchrank, sample, IN_BOOK[1])
    with book.open("rb") as plain, sample.with_name("book.xlsx").open("wb") as locked:
        OOXMLFile(plain).encrypt("a password", locked)
    assert "encrypted" in refusal(matchrank, sample, IN_BOOK[1])
    with zipfile.ZipFile(sample.with_name("book.xlsx"), "w") as archive:
        archive.writestr("colleges.csv", "college_id\n1\n")
    assert "ZIP archive" in refusal(matchrank, sample, IN_BOOK[1])


def test_a_merged_cell_stands_for_each_of_its_rows(matchrank, sample):
    choices = sample_table("preferences").to_pandas().set_index(["student_id", "rank"])
    choices.to_excel(sample.with_name("book.xlsx"), merge_cells=True)
    assert np.array_equal(scores(matchrank, sample, IN_BOOK[2]), scores(matchrank, sample))
