"""The report, opened in headless Chromium."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

MARKUP = "<script>alert(1)</script>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.mark.parametrize("is_forecast", [False, True])
@pytest.mark.parametrize("width", [1280, 375])
def test_it_draws_every_chart_offline_and_shows_markup_as_text(
    matchrank, sample, browser, width, is_forecast
):
    students, colleges = (sample.with_name(f"{name}.parquet") for name in ("students", "colleges"))
    pd.read_parquet(students).replace("North", MARKUP).to_parquet(students)
    pd.read_parquet(colleges).assign(name=MARKUP).to_parquet(colleges)
    forecast = [f"--set=simulate.scenario=[{{name='{MARKUP}', close=[101, 102]}}]"]
    if is_forecast:
        matchrank("run", sample, "--set=output=first")
        forecast.append("--set=mutual.other=first/latest/recommendations")
    for side in (students, colleges) if is_forecast else ():
        places = pd.read_parquet(side).assign(lat=lambda x: x.index % 5, lon=lambda x: x.index % 7)
        places.to_parquet(side)
        forecast.append(f"--set={side.stem}.location=['lat', 'lon']")
    matchrank(
        "run",
        sample,
        "--set=evaluate.slices=['region']",
        "--set=split.test=0.3",
        "--set=demand={}",
        "--set=assign={}",
        *(forecast if is_forecast else []),
    )
    address = (sample.parent / "out/latest/report.html").resolve().as_uri()

    page = browser.new_page(viewport={"width": width, "height": 800})
    faults, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)

    assert (faults, requests, page.locator("script").count()) == ([], [address], 0)
    assert re.fullmatch(rf"{re.escape(MARKUP)} \(1\d\d\)", page.locator("ol li").last.inner_text())
    assert page.locator("h1").inner_text().startswith("As things stand") == is_forecast
    assert page.locator("svg text", has_text=MARKUP).count() > 0
    charts = page.locator("figure svg").all()
    assert len(charts) == 13 + 7 * is_forecast
    for chart in charts:
        assert chart.bounding_box()["width"] > 300
        assert chart.locator("rect, circle").count() >= 3
    assert page.evaluate("document.documentElement.scrollWidth") <= width
