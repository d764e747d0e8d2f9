"""Every kind of request equals its batch twin, while colleges come, change and go."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from dates import RARE_SKILLS, Dates, ask, new_colleges, profiles, records, score_matrix
from logs import AS_OF, DAY, FIELDS, colleges, students

import matchrank as mr

ALL = "--top-k=1000"


@pytest.fixture
def dates(matchrank, tmp_path):
    return Dates(matchrank, tmp_path, students=200, colleges=40)


def assert_answers(answer, expected, tolerance=1e-4):
    """`expected` has a score for each id that must be there, and NaN for the others."""
    found = answer.set_index(answer.columns[0]).score if len(answer) else pd.Series(dtype=float)
    assert found.is_monotonic_decreasing
    assert found.to_dict() == pytest.approx(expected.dropna().to_dict(), abs=tolerance)


def edited(table, rows):
    key = table.columns[0]
    return pd.concat([table, rows]).drop_duplicates(key, keep="last").sort_values(key)


@pytest.mark.parametrize("seed", range(5))
def test_after_any_changes_each_request_equals_a_run_with_the_model(matchrank, tmp_path, seed):
    dates, random = Dates(matchrank, tmp_path, seed, 200, 40), np.random.default_rng(seed)
    keys = {"score.similarity": "cosine"} if seed == 4 else {}
    run, table = dates.run(keys), dates.colleges
    # Rows come in several requests, and a later one may name a college again.
    requests = []
    for _ in range(3):
        rows = new_colleges(random, random.choice(range(1030, 1050), 6, replace=False))
        gone = edited(table, rows).sample(3, random_state=random).assign(seats=0)
        requests += [{"colleges": records(x)} for x in (rows, gone[["college_id", "seats"]])]
        table = edited(table, pd.concat([rows, gone]))
    # A withdrawn college has the columns that the run knew, or else those that it was given.
    withdrawn = table.college_id[table.seats == 0]
    known = dates.colleges[dates.colleges.college_id.isin(withdrawn)].assign(seats=0)
    table = edited(table, known)
    assert table.skills.str.contains("rare").any()
    columns = list(random.choice(dates.students.columns[1:], 3, replace=False))
    changes = profiles(random, "student_id", range(10), [*RARE_SKILLS, "skill0", "skill1"])
    after = dates.students.copy()
    after.loc[:9, columns] = changes[columns]

    dates.put(colleges=table)
    twin = dates.run(keys | {"model": str(run), "output": "twin"})
    dates.put(students=after)
    changed = score_matrix(dates.run(keys | {"model": str(run), "output": "changed"}))
    scores, is_open = score_matrix(twin), table.set_index("college_id").seats > 0
    embeddings = pd.read_parquet(twin / "embeddings/colleges.parquet").set_index("college_id")
    units = embeddings.embedding.map(lambda x: x / np.linalg.norm(x))
    cases = [({"student_id": x}, scores.loc[x].where(is_open)) for x in range(0, 200, 7)]
    for row, change in zip(records(after[:10]), records(changes[columns]), strict=True):
        expected = changed.loc[student := row.pop("student_id")].where(is_open)
        cases += [
            ({"profile": row}, expected),
            ({"student_id": student, "profile": change}, expected),
        ]
    for college in table.college_id[-12:]:
        column = scores[college]
        likeness = units.map(units[college].dot).drop(college).where(is_open)
        cases += [({"college_id": college}, column[: None if is_open[college] else 0])]
        cases += [({"similar_to": college}, likeness)]
    answers = ask(matchrank, run, requests + [case[0] for case in cases], ALL)[len(requests) :]
    for answer, (_, expected) in zip(answers, cases, strict=True):
        assert_answers(answer, expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_logs_new_colleges_equal_a_run_with_the_model(board, matchrank, seed):
    random = np.random.default_rng(seed)

    def described(table):
        words = ["nights", "days", "remote", "junior", "senior", "travel"]
        titles = [" ".join(random.choice(words, 3)) for _ in range(len(table))]
        return table.assign(title=titles, pay=random.integers(20, 90, len(table)), seats=1)

    table = described(colleges()).assign(posted=AS_OF - 70 * DAY)
    keys = {"colleges.text": ["title"], "colleges.capacity": "seats", "colleges.opens": "posted"}
    run = board.put(colleges=table, students=students()).run(keys)
    rows = described(pd.DataFrame({"college_id": [7, 500], "field": random.choice(FIELDS, 2)}))
    gone = table.sample(2, random_state=random).assign(seats=0)
    table = edited(table, pd.concat([rows.assign(posted=AS_OF), gone]))
    twin = board.put(colleges=table).run(keys | {"model": str(run), "output": "twin"})
    scores, is_open = score_matrix(twin), table.set_index("college_id").seats > 0
    # These were posted after the run, and are open at once.
    given = records(rows.assign(posted=AS_OF + DAY / 2)) + records(gone[["college_id", "seats"]])
    cases = [({"student_id": x}, scores.loc[x].where(is_open)) for x in scores.index[::20]]
    known = table.college_id[table.seats > 0][:3]
    cases += [({"college_id": x}, scores[x]) for x in [*known, 500]]
    requests = [{"colleges": given}, {"similar_to": 500, "top_k": 3}, *(x[0] for x in cases)]
    _, alike, *answers = ask(matchrank, run, requests, ALL)
    for answer, (_, expected) in zip(answers, cases, strict=True):
        assert_answers(answer, expected, tolerance=1e-3)
    fields = table.set_index("college_id").field
    assert set(fields[alike.college_id]) == {fields[500]}


@pytest.mark.parametrize("has_chances", [False, True])
def test_a_new_college_takes_part_in_mutual_ranking_at_once(matchrank, tmp_path, has_chances):
    dates = Dates(matchrank, tmp_path, students=300, colleges=60)
    keys = {"score.top_k": 300}
    keys |= {} if has_chances else {"preferences.least": None, "preferences.not_chosen": [0]}
    run, other = dates.run_both_sides(keys), (tmp_path / "theirs/latest").resolve()

    def published(run, college):
        table = pd.read_parquet(run / "mutual/colleges.parquet")
        return table[table.college_id == college].set_index("student_id").score

    # A college that is given again as it was finds the place that it had.
    again = [{"college_id": 1005}, {"colleges": records(dates.colleges[5:6]), "college_id": 1005}]
    for answer in ask(matchrank, run, again, "--mutual", ALL):
        assert_answers(answer, published(run, 1005), tolerance=0.01)

    row = new_colleges(np.random.default_rng(1), [2000]).assign(skills="skill0; skill1")
    dates.put(colleges=edited(dates.colleges, row))
    other = dates.run_other_side(keys | {"model": str(other), "output": "other twin"})
    twin = dates.run(keys | {"model": str(run), "mutual.other": str(other), "output": "twin"})
    expected = published(twin, 2000)
    requests = [{"colleges": records(row), "college_id": 2000}]
    requests += [{"student_id": x, "only": [2000]} for x in expected.index[:20]]
    requests += [
        {"colleges": [{"college_id": 2000, "seats": 0}], "student_id": expected.index[0].item()}
    ]
    column, *rows, last = ask(matchrank, run, requests, "--mutual", ALL)
    # In the twin, the others have made a little room for it.
    assert_answers(column, expected, tolerance=0.25)
    mirrored = column.set_index("student_id").loc[expected.index[:20]]
    assert [x.score[0] for x in rows] == pytest.approx(list(mirrored.score), abs=0.25)
    if has_chances:
        assert [x.chance[0] for x in rows] == pytest.approx(list(mirrored.chance), abs=0.01)
    assert 2000 not in set(last.college_id) and ("chance" in last) == has_chances


def offered(server, request=None):
    answer = server.answer({"profile": {"zone": None}, "top_k": 1000} | (request or {}))
    return {x["college_id"] for x in answer["recommendations"]}


def test_a_change_lasts_until_a_run_that_knows_it(dates):
    dates.run({"keep": 5})
    server = mr.Server(dates.folder / "ours/latest", follow=True)
    row = new_colleges(np.random.default_rng(0), [2000])
    # This run has read its tables before the changes, and is published after them.
    dates.run({"keep": 5, "seed": 1}, "--run-id=begun", "--until=ingest")
    changes = [*records(row), {"college_id": 1000, "seats": 0}]
    expected = {*range(1001, 1040), 2000}
    assert offered(server, {"colleges": changes}) == expected
    dates.run({"keep": 5, "seed": 1}, "--run-id=begun")
    assert server.answer({"similar_to": 2000})["run_id"] == "begun" and offered(server) == expected
    dates.run({"keep": 5, "seed": 2})
    assert offered(server) == expected | {1000}
    dates.put(colleges=edited(dates.colleges, row.assign(seats=0)))
    dates.run({"keep": 5})
    assert offered(server) == set(range(1000, 1040))


def test_a_college_that_came_and_went_stays_in_histories_under_a_run_that_began_before(dates):
    dates.run({"keep": 5})
    server = mr.Server(dates.folder / "ours/latest", follow=True)
    dates.run({"keep": 5, "seed": 1}, "--run-id=begun", "--until=ingest")
    offered(server, {"colleges": records(new_colleges(np.random.default_rng(0), [2000]))})
    assert 2000 not in offered(server, {"colleges": [{"college_id": 2000, "seats": 0}]})
    dates.run({"keep": 5, "seed": 1}, "--run-id=begun")
    answer = server.answer({"similar_to": 2000})
    assert answer["run_id"] == "begun" and answer["recommendations"]


def test_a_college_closes_and_opens_by_the_clock(board):
    table = colleges().assign(posted=AS_OF - 70 * DAY, expires=pd.NaT)
    run = board.put(colleges=table).run({"colleges.opens": "posted", "colleges.closes": "expires"})
    server, now = mr.Server(run), pd.Timestamp.now("UTC")
    changes = [
        {"college_id": 101, "expires": str(AS_OF - DAY)},
        {"college_id": 102, "expires": (now - DAY / 24).isoformat()},
        {"college_id": 103, "posted": (now + DAY).isoformat()},
        {"college_id": 104, "expires": (now + DAY).isoformat()},
        # The log is old, so this time is still to come for those who are asked at its end.
        {"college_id": 105, "expires": str(AS_OF + 30 * DAY)},
        {"college_id": 999, "expires": "2000-01-01"},
    ]
    everyone = set(table.college_id)
    assert offered(server, {"colleges": changes, "profile": {}}) == everyone - {101, 102, 103}
    reopened = [{"college_id": x, "expires": None} for x in (101, 102)]
    assert offered(server, {"colleges": reopened, "profile": {}}) == everyone - {103}


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"colleges": [{"zone": "north"}]}, "row 2 of `colleges`: it has no `college_id`"),
        ({"colleges": [{"college_id": "new", "zone": "north"}]}, "row 2 .* whole numbers"),
        ({"colleges": [{"college_id": 5, "trade": "care"}]}, "row 2 .* no column `zone`"),
        ({"colleges": [{"college_id": 5, "zone": "north", "level": "high"}]}, "row 2 .* `high`"),
        ({"colleges": [{"college_id": 5, "zone": "north", "levle": 1}]}, "row 2 .* `levle`"),
        ({"colleges": [{"college_id": 1001, "seats": -1}]}, "row 2 .* below 0"),
        ({"colleges": [{"college_id": 1001, "closes": "soon"}]}, "row 2 .* `soon`"),
        ({"student_id": 9999}, "no student `9999`"),
        ({"college_id": 9999}, "no college `9999`"),
        ({"college_id": 1001, "student_id": 1}, "one of them"),
        ({"college_id": 1001, "similar_to": 1001}, "one of them"),
    ],
)
def test_a_request_that_fails_changes_nothing(dates, request_, words):
    server = mr.Server(dates.run({"train.epochs": 1}))
    rows = [{"college_id": 1000, "seats": 0}, *request_.get("colleges", [])]
    error = server.answer(request_ | {"colleges": rows})["error"]
    assert pd.Series([error]).str.contains(words).item(), error
    assert offered(server) == set(range(1000, 1040))


def test_follow_passes_over_damaged_students_and_sees_a_new_run_under_the_same_id(dates):
    latest = dates.folder / "ours/latest"
    dates.run(None, "--run-id=night")
    server = mr.Server(latest, follow=True)
    first = server.answer({"student_id": 1})
    (dates.run({"seed": 1}) / "features/part-00000.parquet").unlink()
    with pytest.warns(mr.DataWarning, match="the one before goes on"):
        assert server.answer({"student_id": 1}) == first
    shutil.rmtree(latest.parent)
    dates.run({"seed": 2}, "--run-id=night")
    assert first != server.answer({"student_id": 1}) == mr.Server(latest).answer({"student_id": 1})


def test_an_equilibrium_of_format_1_withdraws_and_says_what_it_cannot_do():
    server = mr.Server(ROOT / "tests/fixtures/mutual-v1/run", mutual=True)
    best = pd.read_parquet(ROOT / "tests/fixtures/mutual-v1/run/mutual/students")
    [request], [college] = records(best[["student_id"]][:1]), records(best[["college_id"]][:1])
    answer = server.answer(request | {"colleges": [college | {"closes": "2000-01-01"}]})
    assert answer["recommendations"][0]["college_id"] == best.college_id[1]
    assert "run it again" in server.answer(records(best[["college_id"]][1:2])[0])["error"]


def test_the_run_says_what_its_embeddings_alone_give(dates, matchrank):
    run = dates.run({"split.validation": 0.3})
    ours, theirs = (
        pd.read_parquet(run / "embeddings" / x) for x in ("students", "colleges.parquet")
    )
    products = np.stack(ours.embedding) @ np.stack(theirs.embedding).T
    scores = pd.DataFrame(products, ours.student_id, theirs.college_id).stack().rename("score")
    scores.reset_index().to_parquet(file := dates.folder / "alone.parquet")
    matchrank("evaluate", dates.folder / "ours.toml", file, f"--output={dates.folder}/m.parquet")
    rows = pd.read_parquet(dates.folder / "m.parquet").query("metric == 'ndcg' and k == 10")
    rows = rows[rows.slice_column.isna()].query("model == 'alone' and split == 'validation'")
    stated = json.loads((run / "manifest.json").read_text())["validation"]
    assert stated["embeddings_alone"] == pytest.approx(rows.value.item(), abs=1e-4)
    assert f"alone give an NDCG@10 of {rows.value.item():.3f}" in (run / "report.html").read_text()


def test_a_row_that_would_be_misread_is_refused_and_capacity_stands_for_the_seats(matchrank, dates):
    run = dates.run_both_sides()
    for row, words in [
        ({"college_id": 1001, "seats": "filled"}, "no number of seats"),
        ({"college_id": 1001, "seats": "inf"}, "no number of seats"),
        ({"college_id": 1001, "seets": 0}, "check the names"),
        ({"college_id": 2001, "seats": 3}, "there is no college"),
    ]:
        line = json.dumps({"colleges": [row]}) + "\n"
        assert (
            words in json.loads(matchrank("recommend", run, "--mutual", stdin=line).stdout)["error"]
        )
    new = records(new_colleges(np.random.default_rng(0), [2001]))
    gone = [{"college_id": x, "capacity": 0} for x in (1001, 2001)]
    requests = [{"colleges": new}, {"colleges": gone}, {"similar_to": 2001}]
    requests += [{"student_id": student} for student in range(10)]
    *answers, none = ask(matchrank, run, [*requests, {"college_id": 2001}], "--mutual", ALL)[2:]
    assert none.empty
    assert all(len(x) and not {1001, 2001} & set(x.college_id) for x in answers)
