"""The verdict of the release check, on made-up figures. No binary runs."""

import math
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
import stated
import suite
from command import TODAY, binary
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
    """Importing `stated` has already found every cell that the suite needs in the real page."""
    page = tmp_path / "page.md"
    page.write_text(
        "| | `a` | b |\n|---|---|---|\n| ours | 1,500, 2 s | 92% |\n\n"
        "| Figure | Allowance |\n|---|---|\n| share | 10% |\n| amount | 0.02 |\n"
    )
    monkeypatch.setattr(stated, "PAGE", page)
    assert stated.floor("ours", "a", "share").limit == pytest.approx(1350)
    assert stated.ceiling("ours", "b", "amount").limit == pytest.approx(0.94)
    assert stated.ceiling("ours", "b", "amount", origin=1).limit == pytest.approx(0.1)
    with pytest.raises(LookupError, match="theirs"):
        stated.floor("theirs", "a", "share")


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
