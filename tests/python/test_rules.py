"""The rules for seats, `assign`, and what a scenario of other rules reports."""

import itertools
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from district import KEYS, PlainRules, tables, write

import matchrank as mr

pytestmark = pytest.mark.filterwarnings("ignore::matchrank.DataWarning")

RESERVES = [
    {"students": "special", "seats": "special_seats"},
    {"students": "low_income", "share": 0.3},
]
RULES = {
    "lottery": "college",
    "family": "family",
    "guarantee": "current",
    "mechanism": "immediate-acceptance",
    "swaps": True,
    "fallback": "nearest",
    "reserve": RESERVES,
}
ORDERS = [["sibling", ["zone", "zone"], "exam"], ["exam", "distance", "sibling"], ["exam"]]
QUICK = {"train.epochs": 1, "train.loss": "plackett-luce", "simulate.draws": 20}


def assign(frames, rules, keys=None):
    return mr.assign(*frames, KEYS | {f"assign.{x}": y for x, y in rules.items()} | (keys or {}))


def seats_of(results):
    placed = results.table("assignment").dropna(subset="college_id")
    return {x.student_id: (x.college_id, x.seat) for x in placed.itertuples()}


@pytest.mark.parametrize("has_floors", [False, True])
def test_every_combination_of_rules_gives_the_seats_of_the_plain_steps(has_floors):
    kinds = set()
    for seed, used in enumerate(itertools.product([False, True], repeat=len(RULES))):
        frames = tables(seed, 60, 5)
        rules = dict(itertools.compress(RULES.items(), used)) | {"priority_by": ORDERS[seed % 3]}
        results = assign(frames, rules, {"colleges.minimum_cutoff": "floor"} if has_floors else {})
        seats = seats_of(results)
        assert seats == PlainRules(frames, rules, has_floors, results).seats(), rules
        kinds |= {seat[1] for seat in seats.values()}
    assert kinds == {"open", "guarantee", "special", "low_income", "swap", "fallback"}


def test_a_family_shares_its_numbers_and_each_college_has_its_own():
    frames = tables()
    results = assign(frames, {"family": "family", "lottery": "college"})
    families = frames[0].assign(family=lambda x: x.family.fillna(x.student_id.astype(str)))
    rows = results.table("assignment").merge(families, on="student_id")
    assert rows.groupby("family").lottery.nunique().max() == 1
    assert rows.lottery.nunique() == rows.family.nunique() < len(rows)
    lists = results.table("assignment_lists").merge(families, on="student_id")
    assert lists.groupby(["family", "college_id"]).lottery.nunique().max() == 1
    both = lists.pivot(index="student_id", columns="college_id", values="lottery")
    assert abs(both[both.count().nlargest(2).index].corr().iloc[0, 1]) < 0.4


def small():
    students = pd.DataFrame(
        {
            "student_id": list("abcdef"),
            "exam": [90, 80, 70, 60, 50, 10],
            "poor": [False, False, False, False, True, False],
            "grade": [1, 1, 1, 1, 1, 1],
            "born": pd.date_range("2020-03-01", periods=6),
        }
    )
    colleges = pd.DataFrame(
        {
            "college_id": list("WXYZ"),
            "capacity": [0, 2, 9, 9],
            "floor": [None, None, 40, None],
            "grade": [1, 1, 1, 2],
        }
    )
    lists = {"a": "X", "b": "XY", "c": "WXY", "d": "ZXY", "e": "X", "f": "YZ"}
    rows = [(x, y, rank) for x, own in lists.items() for rank, y in enumerate(own, 1)]
    return students, colleges, pd.DataFrame(rows, columns=["student_id", "college_id", "rank"])


def rows_of(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def test_the_cutoffs_and_the_refusals_are_those_worked_out_by_hand():
    rules = {"priority_by": ["exam"], "reserve": [{"students": "poor", "share": 0.5}]}
    keys = {"colleges.minimum_cutoff": "floor", "eligibility.same": [["grade", "grade"]]}
    results = mr.assign(*small(), keys | {"assign": rules})
    assert rows_of(results.table("cutoffs").query("college_id in ['X', 'Y']")) == [
        ["X", "poor", 1, 1, 50],
        ["X", "open", 1, 1, 90],
        ["Y", "poor", 4, 0, None],
        ["Y", "open", 9, 3, None],
    ]
    assert rows_of(results.table("refusals")) == [
        ["b", "X", "full", 1],
        ["c", "W", "no_seats", 1],
        ["c", "X", "full", 2],
        ["d", "Z", "ineligible", None],
        ["d", "X", "full", 3],
        ["f", "Y", "minimum_cutoff", None],
        ["f", "Z", "ineligible", None],
    ]
    by_age = mr.assign(*small(), {"assign.priority_by": ["-born"]}).table("cutoffs")
    assert [str(x) for x in by_age.cutoff.dropna()] == ["2020-03-02"]


def test_a_cell_may_name_several_colleges_and_one_that_names_none_is_told():
    students, colleges, lists = small()
    students["sibling_at"] = [None, "Q", "y; x", None, "X", ""]
    keys = {"assign.priority_by": [["sibling_at", "college_id"], "exam"]}
    with pytest.warns(mr.DataWarning, match="1 student.*no priority by it: `Q`"):
        seats = seats_of(mr.assign(students, colleges, lists, keys))
    assert sorted(x for x in seats if seats[x][0] == "X") == ["c", "e"]


def test_ticks_count_as_true_and_a_college_may_have_two_zones():
    students, colleges, lists = small()
    students = students.assign(poor=["", None, "", "", "X", ""], zone=list("nnnsww"))
    colleges["zone"] = ["n", "s; e", "n", "n"]
    rules = {"priority_by": [["zone", "zone"]], "reserve": [{"students": "poor", "share": 0.5}]}
    seats = seats_of(
        mr.assign(students, colleges, lists[lists.college_id != "Z"], {"assign": rules})
    )
    assert (seats["d"], seats["e"]) == (("X", "open"), ("X", "poor"))


def test_a_table_of_priorities_takes_its_place_among_the_keys():
    table = pd.DataFrame({"student_id": list("bc"), "college_id": "X", "score": [1, 1]})
    for keys, expected in [(["priorities", "exam"], "bc"), (["poor", "priorities", "exam"], "be")]:
        seats = seats_of(
            mr.assign(*small(), {"assign": {"priorities": table, "priority_by": keys}})
        )
        assert "".join(x for x in seats if seats[x][0] == "X") == expected


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"assign.family": "famly"}, "`family`"),
        ({"assign.family": "sibling"}, "in one family"),
        ({"assign.guarantee": "exam"}, "name no college"),
        ({"assign.priority_by": [["zone", "name"]]}, "would put nobody first"),
        ({"assign.priority_by": ["priorities"]}, "stands for the table"),
        ({"assign.reserve": [{"students": "exam", "share": 0.1}]}, "neither true nor false"),
        ({"assign.reserve": [{"students": "special", "share": 30}]}, "from 0 to 1"),
        ({"assign.reserve": [{"students": "special"}]}, "either a `share`"),
        ({"assign.reserve": [RESERVES[1], {"students": "special", "share": 0.8}]}, "more than all"),
        (
            {"assign.reserve": [RESERVES[1], {"students": "special", "seats": "seats"}]},
            "more reserved",
        ),
        ({"colleges.minimum_cutoff": "floor"}, "needs a priority score"),
        ({"colleges.cutoff": "floor"}, "set `period`"),
        ({"simulate.scenario": [{"name": "a", "add_seats": {"1": -99}}]}, "take fewer"),
        (
            {"simulate.scenario": [{"name": "a", "guarantee": "current", "capacity": {"1": 0}}]},
            "more guaranteed students than seats",
        ),
    ],
)
def test_a_fault_in_the_rules_is_told_before_any_training(matchrank, tmp_path, keys, words):
    file = write(tmp_path, tables(), KEYS | QUICK | keys)
    assert words in matchrank("run", file, code=2).stderr
    assert not list(tmp_path.glob("out/cache/train*"))


def test_a_fallback_needs_locations():
    with pytest.raises(mr.InputError, match=r"students\.location"):
        mr.assign(*small(), {"assign.fallback": "nearest"})


def test_the_command_publishes_seats_with_no_model_and_names_stay_text(matchrank, tmp_path):
    students, colleges, lists = tables()
    colleges.loc[0, "name"] = "=1+1"
    for table in (students, lists):
        table["student_id"] = table.student_id.map("{:04}".format)
    frames = (students[["student_id"]], colleges.drop(columns=["lat", "lon"]), lists)
    file = write(tmp_path, frames, {"colleges.capacity": "seats", "colleges.label": "name"})
    for name in ("seats.xlsx", "seats.csv"):
        done = matchrank("assign", file, "--output", tmp_path / name, "--json")
    run = tmp_path / "out/latest"
    assert [x["name"] for x in json.loads(done.stdout)["stages"]] == [
        "ingest",
        "assign",
        "report",
        "publish",
    ]
    assert not (run / "model").exists() and "The rules" in (run / "report.html").read_text()
    assert "no model" in matchrank("recommend", run, code=2).stderr
    seats = pd.read_parquet(run / "assignment.parquet")
    in_memory = mr.assign(*frames, {"colleges.capacity": "seats"}).table("assignment")
    assert rows_of(seats) == rows_of(in_memory)

    book = openpyxl.load_workbook(tmp_path / "seats.xlsx")
    assert book.sheetnames == ["Seats", "Cut-offs", "Refusals"]
    assert [row[0].value for row in book["Seats"]][1:] == list(seats.student_id)
    assert {x.data_type for row in book["Seats"] for x in row if x.value == "=1+1"} == {"s"}
    assert book["Refusals"].max_row == 1 + len(pd.read_parquet(run / "refusals.parquet"))
    text = pd.read_csv(tmp_path / "seats.csv", dtype=str)
    assert list(text.student_id) == list(seats.student_id)
    assert set(text.college[text.college_id == "1"]) == {"'=1+1"}

    colleges.to_csv(tmp_path / "colleges.csv", index=False)
    flags = ["--set=colleges.path=colleges.csv", "--output", tmp_path / "colleges.csv"]
    assert "would be lost" in matchrank("assign", file, *flags, code=2).stderr
    assert ".xlsx" in matchrank("assign", file, "--output", tmp_path / "seats.pdf", code=2).stderr


def test_seats_and_models_follow_each_other_in_one_output(matchrank, tmp_path):
    keys = {"assign.priority_by": ["exam"], "train.warm_start": True, "gate.max_drop": 1}
    file = write(tmp_path, tables(0, 400), KEYS | QUICK | keys)

    def seats(*arguments):
        matchrank(*arguments)
        table = pd.read_parquet(tmp_path / "out/latest/assignment.parquet")
        return table.sort_values("student_id", ignore_index=True)

    first = seats("run", file)
    pd.testing.assert_frame_equal(seats("assign", file), first)
    assert not seats("assign", file, "--set=assign.seed=1").equals(first)
    pd.testing.assert_frame_equal(seats("rollback", file), first)
    assert not seats("assign", file, "--set=assign.seed=2").equals(first)
    pd.testing.assert_frame_equal(seats("run", file), first)


def simulate(matchrank, folder, rules, scenarios, keys=None):
    keys = (
        KEYS
        | QUICK
        | {"evaluate.slices": ["low_income"], "simulate.scenario": scenarios}
        | (keys or {})
    )
    keys |= {f"assign.{x}": y for x, y in rules.items()}
    done = matchrank("run", write(folder, tables(0, 600), keys))
    return done.stdout, lambda name: pd.read_parquet(folder / "out/latest/simulation" / name)


def test_a_scenario_of_the_same_rules_changes_every_measure_by_exactly_0(matchrank, tmp_path):
    rules = RULES | {"priority_by": ORDERS[0], "blank": "drawn"}
    keys = {"colleges.minimum_cutoff": "floor"}
    _, table = simulate(matchrank, tmp_path, rules, [{"name": "same"} | rules], keys)
    for name in ("colleges", "summary", "make_up"):
        rows = table(f"{name}.parquet").query("scenario == 'same'").dropna(subset="value")
        assert len(rows) > 10 and (rows[["change", "change_low", "change_high"]] == 0).all(
            axis=None
        )
    assert {"better_off", "worse_off", "dissimilarity"} < set(table("summary.parquet").measure)


def test_who_gains_is_what_two_assignments_show(matchrank, tmp_path):
    # Distance leaves no tie, so every draw is the assignment.
    rules, change = (
        {"priority_by": ["distance"]},
        {"reserve": [{"students": "low_income", "share": 0.6}]},
    )
    scenarios = [{"name": "reserve"} | change, {"name": "grow", "add_seats": {"School 2": 40}}]
    printed, table = simulate(matchrank, tmp_path, rules, scenarios)
    frames = tables(0, 600)
    before, after = (
        assign(frames, x).table("assignment").set_index("student_id").sort_index()
        for x in (rules, rules | change)
    )
    gain, is_poor = before["rank"].fillna(99) - after["rank"].fillna(99), frames[0].low_income
    summary = table("summary.parquet").query("scenario == 'reserve'")
    poor = summary[summary.slice_value.str.lower().isin(["true", "1"])].set_index("measure")
    assert poor.value["better_off"] == pytest.approx((gain[is_poor] > 0).mean()) != 0
    everyone = summary[summary.slice_column.isna()].set_index("measure")
    assert everyone.value["worse_off"] == pytest.approx((gain < 0).mean()) != 0
    counts = pd.crosstab(after.college_id, is_poor)
    shares = counts / counts.sum()
    assert poor.value["dissimilarity"] == pytest.approx(
        (shares[True] - shares[False]).abs().sum() / 2
    )
    make_up = table("make_up.parquet").query("scenario == 'reserve'")
    make_up = make_up[make_up.slice_value == poor.slice_value.iloc[0]].set_index("college_id").value
    np.testing.assert_allclose(make_up, (counts[True] / counts.sum(axis=1))[make_up.index])

    plain = PlainRules(frames, rules, False, assign(frames, rules))
    both = pd.concat([before.college_id, after.college_id], axis=1).dropna()
    km = [
        [12742 * np.arcsin(plain.distance(x[0], j) ** 0.5) for j in x[1:]]
        for x in both.itertuples()
    ]
    assert everyone.change["km"] == pytest.approx(np.diff(km).mean(), abs=2e-3)

    seats, page = frames[1].seats[1], (tmp_path / "out/latest/report.html").read_text()
    assert (
        f"2 {seats} → {seats + 40}" in printed and f"School 2: {seats} → {seats + 40} seats" in page
    )
    assert (
        "Nothing here is left to chance" in page
        and "reserves 60% of its seats for low_income" in page
    )


def test_other_reserved_seats_change_no_list_and_the_report_names_the_change(matchrank, tmp_path):
    tables(0, 600)[1].head(1).assign(special_seats=20).to_parquet(tmp_path / "more.parquet")
    scenarios = [{"name": "more", "colleges": "more.parquet"}]
    _, table = simulate(matchrank, tmp_path, {"reserve": RESERVES[:1]}, scenarios)
    rows = table("colleges.parquet").query("scenario == 'more' and measure == 'applicants'")
    assert (rows.change == 0).all()
    assert "School 1 has other values" in (tmp_path / "out/latest/report.html").read_text()


def test_admission_and_the_risks_follow_the_rules(matchrank, tmp_path):
    rules = {"priority_by": ["distance"], "guarantee": "current", "reserve": RESERVES}
    scenarios = [{"name": "fallback", "fallback": "nearest", "add_seats": {"1": 600}}]
    _, table = simulate(matchrank, tmp_path, rules, scenarios, {"score.top_k": 8})
    assert set(table("risks").scenario) == {"baseline"}
    chances = table("chances").query("scenario == 'baseline'")
    students, colleges, lists = tables(0, 600)
    sure = chances.merge(
        students, left_on=["student_id", "college_id"], right_on=["student_id", "current"]
    )
    assert len(sure) > 50 and (sure.admission == 1).all()
    # A student without a seat gets one by adding a college just where `admission` says so.
    seats = seats_of(assign((students, colleges, lists), rules))
    waiting = chances[~chances.student_id.isin(seats)].merge(lists, how="left").query("rank.isna()")
    for row in waiting.groupby("admission").head(12).itertuples():
        added = pd.concat(
            [lists, pd.DataFrame([[row.student_id, row.college_id, 9]], columns=lists.columns)]
        )
        assert (
            row.student_id in seats_of(assign((students, colleges, added), rules))
        ) == row.admission
    assert set(waiting.admission) == {0, 1}


def test_students_who_are_all_sure_to_apply_have_no_interval():
    students = pd.DataFrame({"student_id": range(280), "side": ["a", "b"] * 140})
    colleges = pd.DataFrame({"college_id": [1, 2, 3], "side": ["a", "b", "b"]})
    choices = [(x, 1 if x % 2 == 0 else 2 + x // 2 % 2, 1) for x in range(120)]
    lists = pd.DataFrame(choices, columns=["student_id", "college_id", "rank"])
    model = mr.fit(students, colleges, lists, {"eligibility.same": [["side", "side"]]})
    demand = model.run(students, lists, {"demand": {}}).table("demand")
    assert demand.applicants_low[0] == demand.applicants_high[0] == 80
    assert demand.applicants_low[1] < 37 < 43 < demand.applicants_high[1]
