"""`recommend` and `explain` on the run of a log."""

import json

import pandas as pd
import pytest
from logs import AS_OF, DAY, events, field_of, log_of, ranked, students, successor


def as_choices(log):
    rows = log.assign(time=log.time.astype(str), kind=log.event)
    return rows[["college_id", "time", "kind"]].to_dict("records")


def assert_same_answer(answer, expected):
    ours, theirs = (pd.DataFrame(x) for x in (answer["recommendations"], expected))
    assert ours.college_id.tolist() == theirs.college_id.tolist()
    assert ours.score.tolist() == pytest.approx(theirs.score.tolist(), abs=1e-4)


def test_an_id_alone_and_the_same_events_without_it_get_the_published_recommendations(board):
    run, log = board.run(), events()
    published = dict(list(ranked(run).groupby("student_id"))[::10])
    by_id = board.answers(run, *({"student_id": x} for x in published))
    histories = ({"choices": as_choices(log[log.student_id == x])} for x in published)
    for answers in (by_id, board.answers(run, *histories)):
        for answer, expected in zip(answers, published.values(), strict=True):
            assert_same_answer(answer, expected)


def test_choices_follow_the_stored_history(board):
    run, log = board.run(), events()
    for student in students().student_id[:5]:
        own = log[log.student_id == student]
        new = next(x for x in range(101, 161) if not {x, successor(x)} & set(own.college_id))
        later = [{"college_id": new, "time": str(AS_OF + DAY / 24), "kind": "apply"}]
        stored, given, bare = board.answers(
            run,
            {"student_id": student, "choices": later},
            {"choices": as_choices(own) + later},
            {"student_id": student, "choices": [new]},
            top_k=60,
        )
        assert_same_answer(stored, given["recommendations"])
        for answer in (stored, bare):
            ids = [x["college_id"] for x in answer["recommendations"]]
            assert not {new, *own.college_id} & set(ids) and successor(new) in ids[:3]


def test_the_latest_of_several_choices_counts_most(board):
    forward, backward = board.rankings(
        board.run(), {"choices": [101, 122]}, {"choices": [122, 101]}
    )
    assert (forward[0], backward[0]) == (successor(122), successor(101))


def test_a_bad_event_is_an_error_and_the_next_line_is_answered(board):
    faults = {
        "`share`": {"college_id": 101, "kind": "share"},
        "`soon`": {"college_id": 101, "time": "soon"},
        "`17`": {"college_id": 101, "time": 17},
        "college_id": {"kind": "view"},
        "`when`": {"college_id": 101, "when": "2026-03-02"},
    }
    requests = [{"choices": [event]} for event in faults.values()]
    *refused, last = board.answers(board.run(), *requests, {"choices": [101]})
    for word, answer in zip(faults, refused, strict=True):
        assert word in answer["error"] and "recommendations" not in answer
    assert len(last["recommendations"]) == 10


def test_explain_adds_up_to_the_score_and_names_the_application(board, matchrank):
    own = log_of([("applicant", 102, 58, "dismiss"), ("applicant", 103, 59.5, "apply")])
    profile = pd.DataFrame({"student_id": ["applicant"], "interest": field_of(103)})
    board.put(students=pd.concat([students(), profile]), preferences=pd.concat([events(), own]))
    run = board.run({"score.top_k": 60})
    scores = ranked(run).set_index(["student_id", "college_id"]).score

    def parts_of(student, college):
        lines = matchrank("explain", run, student, str(college)).stdout.splitlines()[1:-1]
        return [(float(line.split("\t")[0]), line.split("\t")[2]) for line in lines]

    for (student, college), score in scores[::2000].items():
        assert sum(x for x, _ in parts_of(student, college)) == pytest.approx(score, abs=1e-4)
    value, cause = parts_of("applicant", successor(103))[0]
    assert value > 0 and cause == "because of your application to 103"
    assert "103" in matchrank("explain", run, "applicant", "103", code=2).stderr


def test_an_events_time_is_read_as_the_logs_own_were(matchrank, board):
    log = events()
    run = board.put(preferences=log.assign(time=log.time.dt.strftime("%d/%m/%Y %H:%M:%S"))).run()
    lines = [
        {"choices": [{"college_id": 101, "time": x}]}
        for x in ("01/03/2026 10:00", "2026-03-01 10:00")
    ]
    answers = matchrank("recommend", run, stdin="".join(json.dumps(x) + "\n" for x in lines))
    first, second = map(json.loads, answers.stdout.splitlines())
    assert first["recommendations"] == second["recommendations"]
