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
    assert rows.error.notna().all() and rows.error.mean() < 0.9 * rows["last"].mean()
    assert 0.83 <= rows.holds.mean() <= 0.97

    test = pd.read_parquet(tmp_path / "out/latest/simulation/backtest.parquet")
    test = test.query("measure == 'cutoff'").set_index("college_id")
    assert list(test.actual) == pytest.approx(list(truth[1]), nan_ok=True)
    assert list(test.previous) == pytest.approx(list(truth[0]), nan_ok=True)
    assert "the same as last time" in (tmp_path / "out/latest/report.html").read_text()


@pytest.mark.parametrize("hides_half", [False, True])
def test_with_one_known_year_the_intervals_allow_for_an_unknown_drift(
    matchrank, tmp_path, hides_half
):
    _, rows = forecast(matchrank, tmp_path, ExamMarket(years=2, drift=0.2, hides_half=hides_half))
    print(rows.mean())
    assert rows.holds.mean() >= 0.8


def test_a_table_of_priorities_gives_the_cutoffs_that_its_column_does(matchrank, tmp_path):
    market = ExamMarket(hides_half=True, students=900, colleges=16)
    truth, by_column = forecast(matchrank, tmp_path, market)
    students = pd.read_parquet(tmp_path / "students.parquet")[["student_id", "year", "exam"]]
    table = students.merge(truth.index.to_frame(index=False), how="cross")
    table.rename(columns={"exam": "score"}).to_parquet(tmp_path / "scores.parquet")
    keys = ["assign={priorities='scores.parquet'}", "train.mode=deterministic"]
    matchrank("run", tmp_path / "pipeline.toml", *(f"--set={key}" for key in keys))
    pd.testing.assert_frame_equal(judged(tmp_path / "out/latest", truth), by_column)


def test_published_cutoffs_must_be_scores_and_no_forecast_is_under_a_least_score(
    matchrank, tmp_path
):
    ExamMarket(hides_half=True, students=900, colleges=16).write(tmp_path, 0)
    colleges, file = pd.read_parquet(tmp_path / "colleges.parquet"), tmp_path / "pipeline.toml"
    floors = (colleges.year == 2) * 70
    colleges.assign(floor=floors, wrong=colleges.published * 10).to_parquet(
        tmp_path / "colleges.parquet"
    )
    assert (
        "not on the scale" in matchrank("run", file, "--set=colleges.cutoff=wrong", code=2).stderr
    )
    matchrank("run", file, "--set=colleges.minimum_cutoff=floor", "--set=colleges.ignore=['wrong']")
    rows = pd.read_parquet(tmp_path / "out/latest/simulation/colleges.parquet")
    assert rows.query("measure == 'cutoff'").low.min() == 70
