"""The model of a log finds what is planted in it, and recommends only what a student can take."""

import numpy as np
import pandas as pd
import pytest
from logs import (
    AS_OF,
    DAY,
    DAYS,
    FIELDS,
    assert_same_result,
    colleges,
    events,
    field_of,
    log_of,
    manifest,
    ndcgs,
    ranked,
    students,
    successor,
)

IDS = colleges().college_id.tolist()
NO_KINDS = {"preferences.kind": None, "preferences.levels": None}


def event(college_id, kind):
    return {"college_id": college_id, "kind": kind}


def log_by(choose, count=4, seed=0):
    """A log of `count` views by each student, whose colleges `choose(random, row)` draws."""
    random = np.random.default_rng(seed)
    return log_of(
        (student, choose(random, row), day, "view")
        for row, student in enumerate(students().student_id)
        for day in random.uniform(0, DAYS, count)
    )


def test_a_seen_or_closed_college_is_never_recommended(board):
    table = colleges().assign(posted=pd.NaT, expires=pd.NaT)
    table = table.astype({"posted": "datetime64[us]", "expires": "datetime64[us]"})
    table.loc[:3, "expires"] = [AS_OF - 20 * DAY, AS_OF - DAY, AS_OF, AS_OF + DAY]
    table.loc[4:6, "posted"] = [AS_OF + DAY, AS_OF, AS_OF - DAY]
    keys = {"colleges.opens": "posted", "colleges.closes": "expires", "score.top_k": 60}
    run = board.put(colleges=table).run(keys)
    opened = set(IDS) - {101, 102, 103, 105}
    seen = events().groupby("student_id").college_id.agg(set)
    given = ranked(run).groupby("student_id").college_id.agg(set)
    assert given.to_dict() == {student: opened - own for student, own in seen.items()}
    assert set(board.rankings(run, {"choices": [101, 104]}, top_k=60)[0]) == opened - {104}


def test_with_seen_kept_a_students_repeats_are_predicted(board):
    def habit(random, row):
        return IDS[row * 7 % len(IDS)] if random.random() < 0.8 else random.choice(IDS)

    log = log_by(habit, count=8)
    run = board.put(preferences=log).run({"score.seen": "keep"})
    first = ranked(run).query("rank == 1").set_index("student_id").college_id
    favourite = log.groupby("student_id").college_id.agg(lambda own: own.mode()[0])
    assert (first == favourite).mean() > 0.9
    assert ndcgs(run)["matchrank"] > 0.6


def test_a_planted_successor_is_learned(board):
    run = board.put(colleges=colleges()[["college_id"]]).run()
    rankings = board.rankings(run, *({"choices": [x]} for x in IDS))
    assert np.mean([own[0] == successor(x) for x, own in zip(IDS, rankings, strict=True)]) > 0.8


def test_a_rush_of_applications_does_not_push_a_college_down(board):
    # The log holds no such rush earlier, so the counts lie outside all that was trained on.
    rush = log_of((f"newcomer{x}", 130, DAYS - 0.1, "apply") for x in range(100))
    quiet, busy = (
        board.rankings(board.put(preferences=log).run(), {}, top_k=60)[0].index(130)
        for log in (events(), pd.concat([events(), rush]))
    )
    assert busy <= quiet


def test_a_refusal_pushes_like_colleges_down(board):
    random, rows = np.random.default_rng(0), []
    for student in students().student_id:
        disliked, days = random.choice(FIELDS), np.sort(random.uniform(0, DAYS, 8))
        alike = [x for x in IDS if field_of(x) == disliked]
        rows.append((student, random.choice(alike), days[0], "dismiss"))
        rest = random.choice(sorted(set(IDS) - set(alike)), 7, replace=False)
        rows += [(student, x, day, "view") for x, day in zip(rest, days[1:], strict=True)]
    run = board.put(preferences=log_of(rows)).run()
    requests = ({"choices": [event(x, "dismiss")]} for x in IDS[:5])
    for refused, ranking in zip(IDS, board.rankings(run, *requests, top_k=60), strict=False):
        places = [at for at, x in enumerate(ranking) if field_of(x) == field_of(refused)]
        assert refused not in ranking and np.mean(places) > 45


def test_a_college_with_no_events_is_ranked_by_its_columns(board):
    new = pd.DataFrame({"college_id": range(161, 166), "field": FIELDS})
    run = board.put(colleges=pd.concat([colleges(), new])).run()
    requests = ({"choices": IDS[at:15:5], "only": new.college_id.tolist()} for at in range(5))
    assert [own[0] for own in board.rankings(run, *requests)] == new.college_id.tolist()


@pytest.mark.parametrize("columns", [["college_id", "field"], ["college_id"]])
def test_a_student_with_no_events_is_ranked_by_their_profile(board, columns):
    new = pd.DataFrame({"student_id": [f"new {x}" for x in FIELDS], "interest": FIELDS})
    run = board.put(students=pd.concat([students(), new]), colleges=colleges()[columns]).run()
    best = ranked(run).merge(new).query("rank <= 5")
    assert len(best) == 25 and (best.college_id.map(field_of) == best.interest).all()
    answers = board.rankings(run, *({"profile": {"interest": x}} for x in new.interest), top_k=5)
    assert answers == best.groupby("student_id").college_id.agg(list).tolist()


def test_distance_and_an_overlap_count_beside_a_history(board):
    random, words = np.random.default_rng(1), [f"skill{x}" for x in range(12)]
    people = students()[["student_id"]].assign(lon=10.0)
    people = people.assign(lat=random.uniform(40, 50, len(people)))
    people["skills"] = [list(random.choice(words, 2, replace=False)) for _ in people.index]
    jobs = colleges().assign(lat=random.uniform(40, 50, len(IDS)), lon=10.0)
    jobs["needs"] = [list(random.choice(words, 2, replace=False)) for _ in IDS]
    first, needs = {}, [set(x) for x in jobs.needs]
    shared = np.array([[len(x.intersection(own)) for x in needs] for own in people.skills])
    appeal = np.exp(2 * shared - abs(np.subtract.outer(people.lat.to_numpy(), jobs.lat.to_numpy())))
    fields = jobs.field.to_numpy()

    def choose(random, row):
        # Each student also keeps to the field of their first choice.
        chances = appeal[row] * np.where(fields == first.get(row), 10, 1)
        college = random.choice(IDS, p=chances / chances.sum())
        first.setdefault(row, field_of(college))
        return college

    board.put(students=people, colleges=jobs, preferences=log_by(choose, count=6))
    places = dict.fromkeys(("students.location", "colleges.location"), ("lat", "lon"))
    run = board.run(places | {"features.overlap": [["skills", "needs"]]})

    def top(lat, skill, *choices):
        request = {"profile": {"lat": lat, "lon": 10, "skills": [skill]}, "choices": choices}
        return jobs.set_index("college_id").loc[board.rankings(run, request)[0]]

    assert top(41, "skill0", 101).lat.mean() < top(49, "skill0", 101).lat.mean() - 3
    wanting = [sum("skill0" in x for x in top(45, y, 101).needs) for y in ("skill0", "skill1")]
    assert wanting[0] > wanting[1]
    in_art = [(top(45, "skill0", *x).field == "art").sum() for x in ([101, 106], [102, 107])]
    assert in_art[0] > in_art[1]
    assert ndcgs(run)["matchrank"] > ndcgs(run)["nearest"] > ndcgs(run)["chance"]


def test_ratings_under_least_are_declined_and_the_rest_give_levels(board):
    log = events()
    expected = board.run()
    stars = log.assign(stars=log.pop("event").map({"dismiss": 2, "view": 3, "apply": 5}))
    keys = {"preferences.rank": "stars", "preferences.high_first": True, "preferences.least": 3}
    run = board.put(preferences=stars).run(NO_KINDS | keys)
    # The baselines depend only on which events are choices, and on the order of their levels.
    assert ndcgs(run) == pytest.approx(ndcgs(expected) | {"matchrank": ndcgs(run)["matchrank"]})
    assert ndcgs(run)["matchrank"] == pytest.approx(ndcgs(expected)["matchrank"], abs=0.02)
    assert ranked(run).merge(log).empty


@pytest.mark.parametrize("mode", ["deterministic", "hogwild"])
@pytest.mark.parametrize("loss", ["ranknet", "lambdarank", "plackett-luce", "auto"])
def test_each_loss_learns_a_log(board, loss, mode):
    run = board.run({"train.loss": loss, "train.mode": mode}, "--threads=2")
    assert loss in ("auto", manifest(run)["training"]["loss"])
    assert ndcgs(run)["matchrank"] > 4 * ndcgs(run)["trend"]


def test_tuning_tries_several_settings_and_publishes_a_good_one(board):
    run = board.run({"train.loss": None}, "--tune")
    assert manifest(run)["tuned"] and len(pd.read_parquet(run / "trials.parquet")) > 3
    assert ndcgs(run)["matchrank"] > 4 * ndcgs(run)["trend"]


def test_threads_change_no_bit_in_deterministic_mode(board):
    board.put(students=students())
    runs = [board.run({"train.loss": None}, f"--threads={x}", "--force") for x in (1, 3)]
    assert_same_result(*runs)
    first, second = (manifest(run)["files"] for run in runs)
    names = [name for name in first if name.startswith(("model/", "scores/", "embeddings/"))]
    assert len(names) > 8 and [first[x] for x in names] == [second[x] for x in names]
