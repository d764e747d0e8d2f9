"""The report, opened in headless Chromium."""

import re
import shutil

import pandas as pd
import pytest
from district import KEYS, tables, write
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
    assert len(charts) == 14 + 7 * is_forecast
    for chart in charts:
        assert chart.bounding_box()["width"] > 300
        assert chart.locator("rect, circle").count() >= 3
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_first_two_printed_pages_stand_alone_in_the_users_nouns(matchrank, tmp_path, browser):
    reserve = [{"students": "low_income", "share": 0.3}]
    scenarios = [
        {"name": "Reserve 30%", "reserve": reserve, "swaps": True, "fallback": "nearest"},
        {"name": "Close two", "close": [1, 2], "add_seats": {"3": 40, "4": 10}},
        {"name": "Boston", "mechanism": "immediate-acceptance"},
        {"name": "Lottery", "priority_by": [], "lottery": "college"},
        {"name": "No guarantee", "guarantee": ""},
    ]
    keys = KEYS | {"report.nouns": ["child", "school"], "evaluate.slices": ["low_income", "zone"]}
    keys |= {"assign.priority_by": ["sibling", ["zone", "zone"]], "assign.guarantee": "current"}
    keys |= {"assign.family": "family", "assign.blank": "drawn", "simulate.scenario": scenarios}
    matchrank("run", write(tmp_path, tables(0, 1500), keys))
    page = browser.new_page()
    page.goto((tmp_path / "out/latest/report.html").resolve().as_uri())
    brief = page.locator(".brief").inner_text()
    for words in (
        "children get no seat",
        "The rules",
        "→ 0 seats",
        "Who gains",
        "How far to trust",
    ):
        assert words in brief
    whole = page.locator("body").text_content().split("Notes on the data")[0]
    assert not re.search(r"(?i)\b(student|college)s?\b", whole)
    assert whole.index("What drives choices") < whole.index("Appendix") < whole.index("Singular")
    assert "Distance" in whole.split("What drives choices")[1] and re.search(r"\d km", whole)
    page.add_style_tag(content="body > :not(.brief) { display: none } .brief { break-after: auto }")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 2
