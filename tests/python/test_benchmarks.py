"""The verdict of the release check and its measures of logs, on made-up data. No binary runs."""

import math
import sys
from collections.abc import Callable
from pathlib import Path

import log_growth
import log_nights
import pandas as pd
import pytest
import stated
import suite
from command import TODAY, binary
from command import measure as call
from results import Results
from stated import Stated
from verdict import Verdict

FLOOR = Stated("NDCG@10", 0.5, 0.01, is_floor=True)
CEILING = Stated("error", 0.5, 0.01, is_floor=False)


def judge(measure: Callable[[Results], None]) -> Verdict:
    verdict = Verdict()
    verdict.judge("part", measure)
    return verdict


def timed(today: list[float], last: list[float]) -> Verdict:
    """Each pass takes its build's next time, and every time must be taken."""
    verdict = judge(lambda x: x.add("fit", "matchrank", (last if x.is_baseline else today).pop(0)))
    assert today == last == []
    return verdict


@pytest.mark.parametrize(("today", "last"), [(12.5, 10), (1, 10), (0.02, 0.01)])
def test_a_time_within_the_noise_passes_at_once(today: float, last: float) -> None:
    assert timed([today], [last]).failures == []


def test_a_time_that_is_clearly_worse_in_every_round_fails() -> None:
    verdict = timed([14, 14, 14], [10, 10, 10])
    assert verdict.failures == ["part: fit, matchrank: Seconds"]
    assert verdict.report().endswith("FAILED part: fit, matchrank: Seconds")


def test_a_slow_spell_of_the_machine_passes() -> None:
    assert timed([20, 10], [10, 10]).failures == []
    assert timed([20, 20, 20], [10, 10, 20]).failures == []


@pytest.mark.parametrize(("peak", "fails"), [(1100, False), (1200, True)])
def test_a_peak_has_a_narrower_margin_than_a_time(peak: float, fails: bool) -> None:
    verdict = judge(lambda x: x.add("fit", "matchrank", 1, 1000 if x.is_baseline else peak))
    assert verdict.failures == ["part: fit, matchrank: Peak MiB"] * fails


def test_measuring_again_leaves_out_the_peers_and_the_long_runs_that_held() -> None:
    runs = []

    def measure(results: Results) -> None:
        results.add("short", "matchrank", 1 if results.is_baseline else 2)
        if results.wants("long"):
            runs.append("long")
            results.add("long", "matchrank", 100)
        if results.is_first:
            runs.append("peer")

    assert judge(measure).failures == ["part: short, matchrank: Seconds"]
    assert runs == ["long", "peer", "long"]


@pytest.mark.parametrize(
    ("figure", "value", "fails"),
    [
        (FLOOR, 0.495, False),
        (FLOOR, 0.9, False),
        (FLOOR, 0.48, True),
        (FLOOR, math.nan, True),
        (CEILING, 0.505, False),
        (CEILING, 0.52, True),
        (CEILING, math.nan, True),
    ],
)
def test_a_quality_is_held_to_the_stated_one(figure: Stated, value: float, fails: bool) -> None:
    def measure(results: Results) -> None:
        assert not results.is_baseline
        results.hold(figure, value)

    assert judge(measure).failures == [f"part: {figure.name}"] * fails


def test_a_missed_target_is_printed_and_does_not_fail() -> None:
    def measure(results: Results) -> None:
        results.at_least("speed", 25, 40)
        results.at_most("peak", 1, 2)

    verdict = judge(measure)
    assert verdict.failures == []
    assert (
        "| speed | 25 | at least 40 | missed |\n| peak | 1 | at most 2 | met |" in verdict.report()
    )


def test_a_wrong_result_gets_no_second_chance() -> None:
    verdict = judge(lambda x: x.require(not x.is_first, "the seats differ"))
    assert verdict.failures == ["part: the seats differ"]


def test_the_limits_follow_the_page(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Importing `stated` has already found every cell that the suite needs in the real pages."""
    page = tmp_path / "page.md"
    page.write_text(
        "| | `a` | b |\n|---|---|---|\n| ours | 1,500, 2 s | 92% |\n\n"
        "| Figure | Allowance |\n|---|---|\n| share | 10% |\n| amount | 0.02 |\n"
    )
    monkeypatch.setattr(stated, "PAGES", [page])
    assert stated.floor("ours", "a", "share").limit == pytest.approx(1350)
    assert stated.ceiling("ours", "b", "amount").limit == pytest.approx(0.94)
    assert stated.ceiling("ours", "b", "amount", origin=1).limit == pytest.approx(0.1)
    with pytest.raises(LookupError, match="theirs"):
        stated.floor("theirs", "a", "share")
    monkeypatch.setattr(stated, "PAGES", [page, page])
    with pytest.raises(LookupError, match="2 cells"):
        stated.floor("ours", "a", "share")


@pytest.mark.parametrize(("seconds", "passes"), [(1, True), (2, False)])
def test_the_suite_gives_each_build_its_own_folder_and_fails_on_a_regression(
    seconds: float, passes: bool, monkeypatch: pytest.MonkeyPatch
) -> None:
    folders = []

    class Part:
        @staticmethod
        def measure(results: Results, scratch: Path) -> None:
            folders.append(scratch)
            results.add("assign", "matchrank", seconds if binary() == TODAY else 1)

    monkeypatch.setitem(sys.modules, "seats", Part)
    monkeypatch.setattr(sys, "argv", ["suite.py", "seats"])
    # The suite sets the peers' threads, which must not outlast this test.
    monkeypatch.setattr("os.environ", {"MATCHRANK_BASELINE": sys.executable})
    assert suite.main() == passes
    assert len(set(folders)) == len(folders) > 1


@pytest.mark.parametrize(
    ("row", "value", "fails"),
    [("nights", 20, False), ("nights", 19, True), ("peak", 4, False), ("peak", 4.01, True)],
)
def test_a_target_of_logs_fails_the_suite_and_needs_no_last_release(
    row: str, value: float, fails: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    page = tmp_path / "page.md"
    page.write_text("| | Target |\n|---|---|\n| nights | 20 or more |\n| peak | 4 or less |\n")
    monkeypatch.setattr(stated, "PAGES", [page])
    monkeypatch.setattr(
        log_growth, "measure", lambda results, _: results.hold_to_target(stated.target(row), value)
    )
    monkeypatch.setattr(sys, "argv", ["suite.py", "log-growth"])
    monkeypatch.setattr("os.environ", {"MATCHRANK_BASELINE": str(tmp_path / "missing")})
    assert suite.main() != fails


def test_only_an_expected_exit_code_is_let_through() -> None:
    command = (sys.executable, "-c", "print('refused'); raise SystemExit(3)")
    assert call(*command, exit_codes=(0, 3)).output == "refused\n"
    with pytest.raises(SystemExit):
        call(*command)


def events(*rows: tuple[int, int, int]) -> pd.DataFrame:
    """Each row is a student, a college and a day."""
    table = pd.DataFrame(rows, columns=["student_id", "college_id", "time"])
    return table.assign(time=pd.to_datetime(table.time, unit="D"))


def test_the_next_day_counts_each_new_pair_of_a_known_student_once() -> None:
    known = events((1, 10, 0), (2, 11, 0))
    later = events((1, 10, 1), (1, 11, 1), (1, 11, 1), (3, 10, 1))
    assert log_nights.next_choices(known, later).to_numpy().tolist() == [[1, 11]]


@pytest.mark.parametrize(("half_life", "first"), [(1, 11), (28, 10)])
def test_the_trend_fades_and_fills_ten_places_with_unseen_colleges(
    half_life: float, first: int
) -> None:
    rare = [(4, college, 0) for college in range(20, 40)]
    known = events((1, 10, 0), (2, 10, 0), (2, 11, 5), (3, 12, 0), *rare)
    best = log_nights.trend(known, pd.Series([2, 3]), half_life)
    lists = best.groupby("student_id").college_id.agg(list)
    assert lists.map(len).to_dict() == {2: 10, 3: 10}
    assert lists[3][0] == first
    assert not {10, 11} & set(lists[2])
    assert log_nights.caught(best, events((3, 10, 6), (2, 10, 6), (1, 11, 6))) == 1


def test_the_seeded_log_has_its_size_and_tastes_and_a_tenth_has_the_same_colleges(
    tmp_path: Path,
) -> None:
    for students in (100, 1000):
        log_growth.write_log(tmp_path / str(students), students, 4000)
    students, colleges, log = (
        pd.read_parquet(tmp_path / f"1000/{name}.parquet")
        for name in ("students", "colleges", "preferences")
    )
    assert colleges.equals(pd.read_parquet(tmp_path / "100/colleges.parquet"))
    assert len(log) == 10 * len(pd.read_parquet(tmp_path / "100/preferences.parquet")) == 20_000
    assert log.time.is_monotonic_increasing
    # The profile names the field of one of the two clusters that have four fifths of the events.
    fields = students.field[log.student_id].to_numpy(), colleges.field[log.college_id].to_numpy()
    assert (fields[0] == fields[1]).mean() == pytest.approx(0.41, abs=0.03)
