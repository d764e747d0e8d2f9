"""Priorities and scenarios find their own sheets in the workbook of the other tables."""

import pandas as pd
import pytest

PIPELINE = """
output = "out"
train.epochs = 1
students.path = "book.xlsx"
colleges = { path = "book.xlsx", capacity = "seats" }
preferences = { path = "book.xlsx", rank = "score", high_first = true }
"""
PAIRS = {"student_id": [1, 1, 2, 2, 3, 3], "college_id": ["A", "B"] * 3}
SHEETS = {
    "Pupils": {"student_id": [1, 2, 3]},
    "Schools": {"college_id": ["A", "B"], "seats": [1, 1]},
    "Wishes": PAIRS | {"score": [9, 8, 7, 6, 5, 4]},
}
# Both colleges want the students in the opposite order to their scores.
STAFF = PAIRS | {"rank": [3, 3, 2, 2, 1, 1]}
LISTS = {"college_id": ["A", "B"], "ranking": ["3 2 1"] * 2}
NAMED = ["--set=colleges.sheet=Schools", "--set=preferences.sheet=Wishes"]


@pytest.fixture
def book(tmp_path):
    def write(**more):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as file:
            for name, columns in (SHEETS | more).items():
                pd.DataFrame(columns).to_excel(file, sheet_name=name, index=False)
        (tmp_path / "pipeline.toml").write_text(PIPELINE)
        return tmp_path / "pipeline.toml"

    return write


def seats(pipeline):
    table = pd.read_parquet(pipeline.parent / "out/latest/assignment.parquet")
    return list(table.sort_values("student_id").college_id.fillna(""))


@pytest.mark.parametrize(
    "more, flags",
    [
        ({"Staff": STAFF}, NAMED[1:]),
        ({"Staff": STAFF}, NAMED),
        ({"Staff": LISTS}, NAMED),
        ({"Priorities": LISTS, "Waitlist": STAFF | {"rank": [1] * 6}}, NAMED),
        (
            {"Old": STAFF | {"rank": [1] * 6}, "New": STAFF},
            [*NAMED, "--set=assign.priorities.sheet=New"],
        ),
    ],
)
def test_the_priorities_are_the_sheet_that_no_other_table_uses(matchrank, book, more, flags):
    pipeline = book(**more)
    matchrank("run", pipeline, "--set=assign.priorities=book.xlsx", *flags)
    assert seats(pipeline) == ["", "B", "A"]


@pytest.mark.parametrize(
    "more", [{}, {"Old": STAFF, "New": STAFF}, {"Staff": LISTS, "Waitlist": STAFF}]
)
def test_a_sheet_in_doubt_is_asked_for_by_its_key(matchrank, book, more):
    done = matchrank("run", book(**more), "--set=assign.priorities=book.xlsx", *NAMED, code=2)
    assert "`assign.priorities.sheet`" in done.stderr


def test_a_scenario_reads_its_own_sheet(matchrank, book):
    def run(colleges, code=0, **sheets):
        scenario = f"--set=simulate={{draws=1, scenario=[{{name='a', colleges={colleges}}}]}}"
        pipeline = book(**{x: {"college_id": ["A"], "seats": [y]} for x, y in sheets.items()})
        done = matchrank("run", pipeline, scenario, *NAMED, code=code)
        rows = pd.read_parquet(pipeline.parent / "out/latest/simulation/colleges.parquet")
        return set(rows.query("scenario == 'a' and college_id == 'A'").capacity), done.stderr

    assert run("'book.xlsx'", Plan=40)[0] == {40}
    assert run("{path='book.xlsx', sheet='Other'}", Plan=40, Other=7)[0] == {7}
    assert "`simulate.scenario.colleges.sheet`" in run("'book.xlsx'", 2, Plan=40, Other=7)[1]
    assert "`simulate.scenario.colleges.sheet`" in run("'book.xlsx'", 2)[1]
