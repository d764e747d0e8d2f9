"""What a workbook says about a cell besides its value: an error, a format, a merge, a formula."""

import datetime
import re
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from odf import opendocument, table, text
from tables import refusal, run, sample_table, scores


class Code(int):
    """A number with the format `00000`."""


class Formula:
    def __init__(self, result):
        self.result = result


def rows_of(name):
    frame = sample_table(name).to_pandas()
    frame = frame[frame.student_id <= 300] if name != "colleges" else frame
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    plain = [[str(x) if isinstance(x, bool | datetime.date) else x for x in row] for row in cells]
    return [list(frame.columns), *plain]


@pytest.fixture
def small(sample):
    """The pipeline file, on the sample's first 300 students."""
    for name in ("students", "preferences"):
        frame = sample_table(name).to_pandas()
        frame[frame.student_id <= 300].to_parquet(sample.with_name(f"{name}.parquet"))
    return sample


def filled(rows):
    cells = ((at, column, x) for at, row in enumerate(rows) for column, x in enumerate(row))
    return [cell for cell in cells if cell[2] is not None]


def save_xlsx(path, rows, merged):
    with xlsxwriter.Workbook(path) as book:
        sheet, code = book.add_worksheet("A"), book.add_format({"num_format": "00000"})
        for top, bottom, column in merged:
            sheet.merge_range(top, column, bottom, column, "")
        for at, column, cell in filled(rows):
            if isinstance(cell, Formula):
                sheet.write_formula(at, column, "=1+1", None, cell.result)
            else:
                sheet.write(at, column, cell, code if isinstance(cell, Code) else None)


def save_xls(path, rows, merged):
    book, code = xlwt.Workbook(), xlwt.easyxf(num_format_str="00000")
    sheet = book.add_sheet("A")
    for top, bottom, column in merged:
        sheet.merged_ranges.append((top, bottom, column, column))
    for at, column, cell in filled(rows):
        value = xlwt.Formula("1+1") if isinstance(cell, Formula) else cell
        sheet.write(at, column, value, *[code] * isinstance(cell, Code))
    book.save(path)


def save_ods(path, rows, merged):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="A")
    spans = {(top, column): bottom - top + 1 for top, bottom, column in merged}
    for at, row in enumerate(rows):
        sheet.addElement(line := table.TableRow())
        for column, value in enumerate(row):
            line.addElement(cell := table.TableCell(numberrowsspanned=spans.get((at, column), 1)))
            if isinstance(value, Formula):
                cell.setAttribute("formula", "of:=1+1")
            elif value is not None:
                cell.setAttribute("valuetype", "string" if isinstance(value, str) else "float")
                if not isinstance(value, str):
                    cell.setAttribute("value", value)
                cell.addElement(text.P(text=f"{value:05}" if isinstance(value, Code) else value))
    book.spreadsheet.addElement(sheet)
    book.save(path)


def save_xlsb(path, rows, merged):
    """No library writes this format, so the records are laid out here as [MS-XLSB] says."""

    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def record(kind, content=b""):
        return number(kind) + number(len(content)) + content

    def wide(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    sheet = [record(0x81), record(0x94, bytes(16)), record(0x91)]
    for at, row in enumerate(rows):
        sheet.append(record(0, struct.pack("<I", at) + bytes(13)))
        for _, column, cell in filled([row]):
            start = struct.pack("<II", column, isinstance(cell, Code))
            is_text = isinstance(cell, str)
            sheet.append(
                record(5 + is_text, start + (wide(cell) if is_text else struct.pack("<d", cell)))
            )
    sheet += [record(0x92), record(0xB1, struct.pack("<I", len(merged)))]
    sheet += [record(0xB0, struct.pack("<4I", *span, span[2])) for span in merged]
    sheet += [record(0xB2), record(0x82)]
    styles = [record(0x267, struct.pack("<I", 1)), record(0x2C, b"\xa4\0" + wide("00000"))]
    styles.append(record(0x269, struct.pack("<I", 2)))
    styles += [record(0x2F, struct.pack("<HH", 0, code) + bytes(12)) for code in (0, 0xA4)]
    book = [record(0x83), record(0x8F), record(0x9C, bytes(8) + wide("rId1") + wide("A"))]
    book += [record(0x90), record(0x84)]
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", link.format(f"{kinds}/officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/workbook.bin", b"".join(book))
        links = link.format(f"{kinds}/worksheet", "worksheets/sheet1.bin")
        archive.writestr("xl/_rels/workbook.bin.rels", links)
        archive.writestr("xl/styles.bin", b"".join(styles))
        archive.writestr("xl/worksheets/sheet1.bin", b"".join(sheet))


WRITERS = {"xlsx": save_xlsx, "xls": save_xls, "ods": save_ods, "xlsb": save_xlsb}


def in_book(sample, name, rows, extension="xlsx", merged=()):
    """Saves the rows, and returns the key that reads the table from them."""
    WRITERS[extension](sample.with_name(f"{name}.{extension}"), rows, merged)
    return f"{name}.path={name}.{extension}"


def changed(name, column, cells):
    rows = rows_of(name)
    for at, cell in cells.items():
        rows[at][rows[0].index(column)] = cell
    return rows


@pytest.mark.parametrize("extension", WRITERS)
def test_a_code_keeps_its_zeros_and_a_merged_cell_fills_its_rows(matchrank, small, extension):
    rows, codes = rows_of("colleges"), [2134, 501, 90210]
    zips = [f"{codes[at // 20]:05}" for at in range(60)]
    frame = sample_table("colleges").to_pandas().assign(zip=zips)
    frame.to_parquet(small.with_name("colleges.parquet"))
    clean = scores(matchrank, small)
    rows[0].append("zip")
    for at, row in enumerate(rows[1:]):
        row.append(None if at % 20 else Code(codes[at // 20]))
    merged = [(top, top + 19, len(rows[0]) - 1) for top in (1, 21, 41)]
    key = in_book(small, "colleges", rows, extension, merged)
    assert np.array_equal(scores(matchrank, small, key), clean)
    assert "zip=02134" in set(
        pd.read_parquet(small.parent / "out/latest/model/college_map.parquet").feature
    )


def test_an_error_in_a_used_column_is_refused_by_its_cell(matchrank, small):
    for name, column, error in [
        ("students", "gpa", "#REF!"),
        ("students", "region", "#VALUE!"),
        ("students", "student_id", "#N/A"),
        ("preferences", "student_id", "#REF!"),
        ("preferences", "college_id", "#N/A"),
        ("preferences", "rank", "#N/A"),
        ("colleges", "capacity", "#N/A"),
    ]:
        rows = changed(name, column, {7: Formula(error)})
        message = refusal(matchrank, small, in_book(small, name, rows), "assign={}")
        cell = f"{'ABCDEFGH'[rows[0].index(column)]}8"
        assert f"`{column}`, cell {cell} in row 8 of sheet `A`" in message and error in message


def test_an_error_that_changes_nothing_is_no_fault(matchrank, small):
    clean = scores(
        matchrank, small, in_book(small, "students", changed("students", "gpa", {7: None}))
    )
    rows = changed("students", "gpa", {7: Formula("#N/A")})
    rows = [[Formula("#REF!") if at else "check", *row] for at, row in enumerate(rows)]
    # A lookup that was filled down past the last student.
    rows += [[None, None, Formula("#DIV/0!")], [Formula("#N/A")] * 3]
    key = in_book(small, "students", rows)
    assert np.array_equal(scores(matchrank, small, key, "students.ignore=['check']"), clean)


def test_init_does_not_pass_over_a_choice_with_an_error(matchrank, small):
    names = sample_table("colleges")["name"].to_pylist()
    rows = [["student_id", "Wanted", "Backup", "Last resort"]]
    rows += [[at, *(names[(at + x) % 60] for x in range(3))] for at in range(1, 301)]
    rows[3][1] = Formula("#N/A")
    in_book(small, "preferences", rows)
    files = [
        small.with_name(x) for x in ("students.parquet", "colleges.parquet", "preferences.xlsx")
    ]
    small.write_text(matchrank("init", *files).stdout)
    assert "`Wanted`, cell B4" in refusal(matchrank, small)


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_formulas_that_were_never_calculated_are_refused_if_used(matchrank, small, extension):
    rows = changed("colleges", "tuition", dict.fromkeys(range(1, 61), Formula(0)))
    key = in_book(small, "colleges", rows, extension)
    assert re.search("`tuition`, cell .2 .* never calculated", refusal(matchrank, small, key))
    run(matchrank, small, key, "colleges.ignore=['tuition']")


def test_a_few_uncalculated_seats_are_refused_beside_another_columns_results(matchrank, small):
    rows = changed("colleges", "capacity", {1: Formula(0), 2: Formula(0)})
    rows[1][rows[0].index("tuition")] = Formula(7)
    message = refusal(matchrank, small, in_book(small, "colleges", rows), "assign={}")
    assert re.search("`capacity`, cell .2 .* never calculated", message)


def test_a_stored_result_may_be_zero_and_a_total_need_not_be_calculated(matchrank, small):
    clean = scores(
        matchrank, small, in_book(small, "colleges", changed("colleges", "tuition", {1: 0, 2: 7}))
    )
    rows = changed("colleges", "tuition", {1: Formula(0), 2: Formula(7)})
    assert np.array_equal(scores(matchrank, small, in_book(small, "colleges", rows)), clean)
    rows = [*changed("colleges", "tuition", {1: 0, 2: 7}), ["Total", None, Formula(0), Formula(0)]]
    assert np.array_equal(scores(matchrank, small, in_book(small, "colleges", rows)), clean)


def test_a_number_that_is_whole_to_fifteen_digits_is_whole(matchrank, small):
    def seats(*keys):
        run(matchrank, small, "assign={}", *keys)
        columns = ["student_id", "college_id", "rank"]
        return pd.read_parquet(small.parent / "out/latest/assignment.parquet")[columns]

    colleges = sample_table("colleges").to_pandas().assign(capacity=3)
    colleges.to_parquet(small.with_name("colleges.parquet"))
    clean, noise = seats(), 1 + 4e-16
    choices = pd.read_parquet(small.with_name("preferences.parquet")) * noise
    for extension, save in {"xlsx": "to_excel", "csv": "to_csv", "parquet": "to_parquet"}.items():
        for name, frame in (
            ("colleges", colleges.assign(capacity=3 * noise)),
            ("preferences", choices),
        ):
            getattr(frame, save)(small.with_name(f"{name}.{extension}"), index=False)
        keys = (f"{name}.path={name}.{extension}" for name in ("colleges", "preferences"))
        pd.testing.assert_frame_equal(seats(*keys), clean)
    key = in_book(small, "colleges", changed("colleges", "capacity", {1: 15.5}))
    assert "not a number of seats" in refusal(matchrank, small, key, "assign={}")
