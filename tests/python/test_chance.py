"""The chance of a yes, on a market whose true chances are known."""

import json

import numpy as np
import pandas as pd
import pytest
from dates import Dates, ask, records
from logs import Board, events, manifest, students
from scheduler import drive
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import matchrank as mr

PAIR = ["student_id", "college_id"]
EVERYTHING = {"score.top_k": 80}


@pytest.fixture
def dates(matchrank, tmp_path):
    return Dates(matchrank, tmp_path)


def worst_fifth(chances, truth):
    fifths = pd.qcut(chances.rank(method="first"), 5)
    return (chances - truth).groupby(fifths, observed=True).mean().abs().max()


def logistic_auc(dates):
    """That of a regression on both levels, the same trade, and a term for each person."""
    pairs, known = pd.concat([dates.met, dates.unmet]), len(dates.met)
    terms = pd.get_dummies(pairs[PAIR].astype(str)).join(pairs[["level_x", "level_y"]])
    terms["same"] = pairs.trade_x == pairs.trade_y
    model = LogisticRegression(max_iter=500).fit(terms[:known], dates.met.ours)
    return roc_auc_score(dates.unmet.ours, model.predict_proba(terms[known:])[:, 1])


def yes_metrics(run):
    rows = pd.read_parquet(run / "metrics.parquet").query("metric.str.startswith('yes_')")
    assert set(rows.split) == {"test"}
    return rows.set_index("metric").value


@pytest.mark.parametrize("refit", [False, True])
def test_the_chance_is_near_the_true_one_and_the_run_says_how_good_it_is(dates, refit):
    run = dates.run(EVERYTHING | {"train.refit": refit})
    pairs = dates.unmet.merge(pd.read_parquet(run / "recommendations"), on=PAIR)
    assert len(pairs) == len(dates.unmet)
    auc = roc_auc_score(pairs.ours, pairs.chance)
    assert auc > logistic_auc(dates) - 0.02 and worst_fifth(pairs.chance, pairs.true_ours) < 0.04
    reported = yes_metrics(run)
    assert reported.yes_auc == pytest.approx(auc, abs=0.05) and reported.yes_calibration < 0.08
    assert "Telling a yes from a no" in (run / "report.html").read_text()
    shares = dates.unmet.groupby("student_id").true_ours.mean()
    choosiness = pd.read_parquet(run / "choosiness").set_index("student_id").choosiness
    assert choosiness.corr(shares) < -0.6


def test_verdicts_that_are_shuffled_give_no_auc(dates):
    shuffled = np.random.default_rng(0).permutation(dates.met.ours)
    dates.put(pairs=dates.met[PAIR].assign(ours=shuffled))
    run = dates.run()
    assert yes_metrics(run).yes_auc == pytest.approx(0.5, abs=0.06)
    chances = pd.read_parquet(run / "recommendations").chance
    assert (chances - shuffled.mean()).abs().quantile(0.95) < 0.08


def test_only_a_row_under_least_is_declined(dates):
    def recommendations(values, keys=None):
        dates.put(pairs=dates.met[PAIR].assign(ours=values))
        return pd.read_parquet(dates.run(keys) / "recommendations")

    plain = recommendations(dates.met.ours)
    for words in (["no", "yes"], [False, True], [0.5, 1]):
        pd.testing.assert_frame_equal(recommendations(np.take(words, dates.met.ours)), plain)
    assert "chance" not in recommendations(dates.met.ours, {"preferences.not_chosen": [0]})


def test_every_client_gives_the_published_chance(dates, matchrank):
    run = dates.run()
    published = pd.read_parquet(run / "recommendations").sort_values(["student_id", "rank"])
    answers = ask(matchrank, run, [{"student_id": x} for x in range(len(dates.students))])
    again = pd.read_parquet(dates.run({"model": str(run), "output": "again"}) / "recommendations")
    settings = {key: x for key, x in dates.keys.items() if not key.endswith(("path", "output"))}
    tables = (dates.students, dates.colleges, dates.met[[*PAIR, "ours"]])
    model = mr.fit(*tables, settings)
    in_memory = [model.recommend(dates.students), model.run(*tables[::2]).table("recommendations")]
    for table in (again, *in_memory):
        answers.append(table.sort_values(["student_id", "rank"]))
    assert list(pd.concat(answers).chance) == pytest.approx(list(published.chance) * 4, abs=1e-4)

    # A profile has no verdicts, and so the choosiness that its columns predict.
    profile = records(dates.students.drop(columns="student_id"))[0]
    model.save(dates.folder / "saved")
    [alone] = ask(matchrank, dates.folder / "saved", [{"profile": profile}])
    assert list(model.recommend(profile).chance) == pytest.approx(list(alone.chance), abs=1e-5)


def test_a_cluster_gives_each_student_their_own_choosiness(dates):
    local = dates.run({"output": "local"})
    drive(dates.write(dates.keys))
    ours, theirs = (
        pd.read_parquet(x / "choosiness").set_index("student_id").choosiness.sort_index()
        for x in (dates.folder / "ours/latest", local)
    )
    assert list(ours) == pytest.approx(list(theirs), abs=0.02)
    assert pd.read_parquet(dates.folder / "ours/latest/recommendations").chance.between(0, 1).all()


def test_with_both_sides_the_chance_is_that_of_two_yeses(dates, matchrank):
    run = dates.run_both_sides({"score.top_k": 500})
    ours = pd.read_parquet(run / "recommendations").set_index(PAIR).chance
    theirs = pd.read_parquet(dates.folder / "theirs/latest/recommendations")
    both = ours * theirs.set_index(PAIR[::-1]).chance.rename_axis(PAIR)
    for name in ("students", "colleges.parquet"):
        chances = pd.read_parquet(run / "mutual" / name).set_index(PAIR).chance
        assert len(chances) == len(both) and (chances - both).abs().max() < 1e-4
    for key, id_ in (("student_id", 3), ("college_id", 1003)):
        [answer] = ask(matchrank, run, [{key: id_}], "--mutual")
        assert (answer.assign(**{key: id_}).set_index(PAIR).chance - both).abs().max() < 1e-4
    pairs = dates.unmet.join(both, on=PAIR)
    assert worst_fifth(pairs.chance, pairs.true_ours * pairs.true_theirs) < 0.04


def test_where_all_want_the_same_the_colleges_are_shared_out_by_lot(dates, matchrank):
    # With no column to tell students apart, and no declined pair, both sides rank by popularity.
    keys = {"students.columns": [], "features.same": None, "features.overlap": None}
    keys |= {f"{x}.{y}": None for x in ("students", "colleges") for y in ("location", "sets")}
    keys |= {"students.ignore": None, "preferences.least": None, "preferences.not_chosen": [0]}
    run = dates.run_both_sides(keys)
    assert json.loads((run / "mutual/equilibrium.json").read_text())["lot"] > 0
    firsts = pd.read_parquet(run / "mutual/students").query("rank == 1").college_id.value_counts()
    assert len(firsts) > 70 and firsts.max() < 20
    profiles = [{"profile": {"zone": "north", "student_id": f"new{x}"}} for x in range(100)]
    assert len({x.college_id[0] for x in ask(matchrank, run, profiles, "--mutual")}) > 25


def test_in_a_log_a_students_own_dismissals_lower_their_chances(matchrank, tmp_path):
    random, everyone = np.random.default_rng(0), students().student_id
    choosy = everyone[::2]
    # A choosy student dismisses two colleges for each that they look at, in the same days.
    dismissals = pd.concat([events()[events().student_id.isin(choosy)]] * 2).assign(event="dismiss")
    dismissals["college_id"] = random.integers(101, 161, len(dismissals))
    dismissals["time"] -= pd.to_timedelta(random.integers(1, 3600, len(dismissals)), unit="s")
    board = Board(matchrank, tmp_path).put(preferences=pd.concat([events(), dismissals]))
    run = board.run()
    assert "chance" in [stage["name"] for stage in manifest(run)["stages"]]
    assert yes_metrics(run).yes_auc > 0.75 and yes_metrics(run).yes_calibration < 0.1
    published = pd.read_parquet(run / "recommendations")
    means = published.groupby(published.student_id.isin(choosy)).chance.mean()
    assert means[True] < means[False] - 0.2
    later = [{"college_id": x, "kind": "dismiss"} for x in range(140, 150)]
    request = {"student_id": everyone[1], "top_k": 3}
    before, after = ask(matchrank, run, [request, request | {"choices": later}])
    own = published[published.student_id == everyone[1]].chance[:3]
    assert list(before.chance) == pytest.approx(list(own), abs=1e-4)
    assert after.chance.mean() < before.chance.mean() - 0.1
