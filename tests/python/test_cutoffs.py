"""Next year's cut-offs, beside "the same as last year"."""

import pandas as pd
import pytest
from exam_market import ExamMarket, judged


def forecast(matchrank, folder, market, seed=0):
    truth = market.write(folder, seed)
    matchrank("run", folder / "pipeline.toml", "--set=gate=false", "--set=train.mode=deterministic")
    return truth, judged(folder / "out/latest", truth)


@pytest.mark.parametrize("hides_half", [False, True])
def test_with_two_known_years_the_cutoffs_beat_last_years(matchrank, tmp_path, hides_half):
    market = ExamMarket(hides_half=hides_half)
    runs = [forecast(matchrank, tmp_path, market, seed) for seed in range(2)]
    rows, truth = pd.concat(run[1] for run in runs), runs[-1][0]
    print(rows.mean())
    assert rows.error.notna().all() and rows.error.mean() < rows["last"].mean()
    assert 0.83 <= rows.holds.mean() <= 0.97

    test = pd.read_parquet(tmp_path / "out/latest/simulation/backtest.parquet")
    test = test.query("measure == 'cutoff'").set_index("college_id")
    assert list(test.actual) == pytest.approx(list(truth[1]), nan_ok=True)
    assert list(test.previous) == pytest.approx(list(truth[0]), nan_ok=True)
    assert "the same as last time" in (tmp_path / "out/latest/report.html").read_text()


def test_with_one_known_year_the_intervals_allow_for_an_unknown_drift(matchrank, tmp_path):
    _, rows = forecast(matchrank, tmp_path, ExamMarket(years=2, drift=0.2))
    print(rows.mean())
    assert rows.holds.mean() >= 0.8
