"""A log's metrics are those of an outside script, and nothing after a cut reaches them."""

import numpy as np
import pandas as pd
import pytest
from logs import (
    AS_OF,
    DAY,
    HORIZON,
    LEVELS,
    START,
    TEST_CUT,
    assert_same_result,
    clock,
    colleges,
    events,
    log_of,
    manifest,
    ndcgs,
    ranked,
    students,
)

# The half-lives among which the baseline `trend` is chosen, in horizons.
HALF_LIVES = [0.03, 0.1, 0.4, 2, 10, np.inf]


def windowed_colleges():
    """Some colleges open or close during the last horizons."""
    table = colleges()
    table["posted"] = (START + (table.college_id % 9 + 49) * DAY).where(table.college_id % 6 == 0)
    table["expires"] = (START + (table.college_id % 20 + 44) * DAY).where(table.college_id % 6 == 1)
    return table


def cases(log, table, cut):
    """Each student of the horizon after `cut`, with the gain of each college open to them."""
    table = table.reindex(columns=["college_id", "posted", "expires"])
    posted, expires = (pd.to_datetime(table[name]) for name in ("posted", "expires"))
    opened = set(table.college_id[~(posted > cut) & ~(expires <= cut)])
    for student, own in log.assign(level=log.event.map(LEVELS)).groupby("student_id"):
        unseen = sorted(opened - set(own.college_id[own.time <= cut]))
        later = own[(own.time > cut) & (own.time <= cut + HORIZON) & own.college_id.isin(unseen)]
        if later.empty:
            continue
        levels = later.groupby("college_id")["level"]
        levels = levels.max()[levels.last() > 0]
        if len(levels):
            gains = 11 - levels.rank(method="dense", ascending=False)
            yield student, gains.reindex(unseen, fill_value=0)


def mean_ndcg(all_cases, scores_of):
    """NDCG@10, averaged over every order of tied scores."""
    values = []
    for student, gains in all_cases:
        scores = scores_of(student).reindex(gains.index, fill_value=-np.inf)
        shared = gains.groupby(scores).transform("mean").to_numpy()[np.argsort(-scores.to_numpy())]
        discounts = 1 / np.log2(np.arange(10) + 2)
        values.append(shared[:10] @ discounts / (np.sort(gains)[::-1][:10] @ discounts))
    return np.mean(values)


def faded_counts(log, cut, half_life):
    """Each student counts once for a college, at their last event, unless that declines it."""
    last = log[log.time <= cut].drop_duplicates(["student_id", "college_id"], keep="last")
    last = last[last.event != "dismiss"]
    weights = 0.5 ** ((cut - last.time) / HORIZON / half_life)
    return weights.groupby(last.college_id).sum()


@pytest.mark.parametrize("has_windows", [False, True])
def test_the_test_ndcg_and_the_baselines_are_those_of_an_outside_script(board, has_windows):
    log, table = events(), windowed_colleges() if has_windows else colleges()
    keys = {"colleges.opens": "posted", "colleges.closes": "expires"} if has_windows else {}
    run = board.put(colleges=table).run(keys)
    validation, test = (list(cases(log, table, cut)) for cut in (TEST_CUT - HORIZON, TEST_CUT))

    def of_counts(all_cases, cut, half_life):
        counts = faded_counts(log, cut, half_life)
        return mean_ndcg(all_cases, lambda student: counts)

    backtest = ranked(run, "backtest").set_index(["student_id", "college_id"]).score
    assert set(backtest.index.get_level_values(0)) == {student for student, _ in test}
    best = max(HALF_LIVES, key=lambda x: of_counts(validation, TEST_CUT - HORIZON, x))
    expected = {
        "matchrank": mean_ndcg(test, lambda student: backtest[student]),
        "trend": of_counts(test, TEST_CUT, best),
        "popularity": of_counts(test, TEST_CUT, np.inf),
        "chance": mean_ndcg(test, lambda student: pd.Series(0.0, table.college_id)),
    }
    assert ndcgs(run) == pytest.approx(expected, abs=1e-6)
    assert expected["matchrank"] > 2 * expected["trend"]


def test_the_metrics_are_sliced_by_history_and_by_new_colleges(board):
    log = events()
    board.put(preferences=log[(log.college_id > 110) | (log.time > TEST_CUT)])
    metrics = pd.read_parquet(board.run() / "metrics.parquet")
    rows = metrics.query(
        "model == 'matchrank' and split == 'test' and metric == 'ndcg' and k == 10"
    )
    everyone = rows[rows.slice_column.isna()].students.item()
    for name in ("history_length", "new_college"):
        slices = rows[rows.slice_column == name]
        assert len(slices) > 1 and slices.students.sum() == everyone, name


@pytest.mark.parametrize("seed", range(6))
def test_no_event_after_the_cut_moves_a_prediction_from_it(board, seed):
    random, log = np.random.default_rng(seed), events(seed)
    keys = {"preferences.as_of": str(AS_OF), "evaluate.cutoffs": [10, 60]}
    # A seed also decides whether the loss is raced for, and whether there are profiles.
    keys |= {"train.loss": "auto"} if seed % 3 == 0 else {}
    newcomers = [f"newcomer{x}" for x in range(80)]
    if seed % 2:
        profiles = pd.DataFrame({"student_id": newcomers, "interest": "law"})
        board.put(students=pd.concat([students(), profiles]))
    # These colleges are first chosen after the cut, if at all.
    past, later = log[(log.time <= TEST_CUT) & (log.college_id > 105)], log[log.time > TEST_CUT]
    size = random.integers(300, 1500)
    other = zip(
        random.choice([*students().student_id, *newcomers], size),
        random.choice(colleges().college_id[: random.integers(10, 60)], size),
        (TEST_CUT - START) / DAY + random.uniform(0, random.uniform(1, 7), size),
        random.choice(list(LEVELS), size),
        strict=True,
    )
    logs = [pd.concat([past, x]).sample(frac=1, random_state=seed) for x in (later, log_of(other))]
    runs = [board.put(preferences=x).run(keys) for x in logs]
    first, second = (ranked(run, "backtest") for run in runs)
    shared = set(first.student_id) & set(second.student_id)
    assert len(shared) > 30 and set(first.student_id) != set(second.student_id)
    first, second = (x[x.student_id.isin(shared)].reset_index(drop=True) for x in (first, second))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert ndcgs(runs[0], "validation") == pytest.approx(ndcgs(runs[1], "validation"), abs=1e-9)
    assert ndcgs(runs[0]) != ndcgs(runs[1])


def test_as_of_gives_the_run_of_the_log_cut_there_and_reads_no_later_row(board):
    log = events()
    night = log.time[log.time <= AS_OF - 9 * DAY].max()
    cut = board.put(preferences=log[log.time <= night]).run()
    assert pd.Timestamp(clock(cut)["as_of"]) == night
    unknown = log_of([("stranger", 101, 58, "view"), ("person0001", 999, 58, "view")])
    board.put(preferences=pd.concat([log, unknown, log_of([("person0001", 101, 58, "share")])]))
    assert_same_result(board.run({"preferences.as_of": str(night)}), cut)
    assert "999" in board.refusal()


def test_the_published_model_has_taken_in_the_last_horizon(board):
    def place_of_143(log):
        run = board.put(preferences=log).run()
        return board.rankings(run, {"choices": [101]}, top_k=60)[0].index(143)

    # Only in the last horizon does anyone go on from college 101 to 143.
    days = np.linspace(53.5, 59, 40)
    steps = [(f"new{x}", y, x + z, "view") for x in days for y, z in ((101, 0), (143, 0.5))]
    assert place_of_143(pd.concat([events(), log_of(steps)])) < 3 < place_of_143(events())


def test_evaluate_and_compare_give_the_backtest_the_runs_own_figures(board, matchrank):
    run, output = board.run(), board.folder / "measured.parquet"
    matchrank("evaluate", board.file, run / "backtest", f"--output={output}")
    own, measured = ndcgs(run), ndcgs(pd.read_parquet(output))
    assert measured.pop("backtest") == pytest.approx(own.pop("matchrank"), abs=1e-9)
    assert measured == pytest.approx(own, abs=1e-9)

    def difference(other):
        matchrank("compare", run, other, f"--output={output}")
        rows = pd.read_parquet(output).query("split == 'test' and metric == 'ndcg' and k == 10")
        return rows[rows.slice_column.isna()].difference.item()

    assert difference(run / "backtest") == pytest.approx(0, abs=1e-9)
    other = board.run({"train.loss": "ranknet", "train.epochs": 1})
    gap = ndcgs(other)["matchrank"] - ndcgs(run)["matchrank"]
    assert gap != 0 and difference(other) == pytest.approx(gap, abs=1e-6)


def test_an_earlier_model_ranks_a_later_log_and_is_measured_only_on_its_future(board):
    log = events()
    earlier = board.put(preferences=log[log.time <= TEST_CUT]).run({"output": "earlier"})
    run = board.put(preferences=log).run({"model": str(earlier)})
    assert "train" not in [stage["name"] for stage in manifest(run)["stages"]]
    assert pd.Timestamp(clock(run)["as_of"]) == AS_OF
    assert set(ranked(run).student_id) == set(log.student_id)
    assert ranked(run).merge(log).empty
    assert ndcgs(run)["matchrank"] > 3 * ndcgs(run)["trend"]
    # The model has learned from the later log's horizon of validation.
    assert "matchrank" not in ndcgs(run, "validation")
