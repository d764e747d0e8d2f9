"""The figures that docs/benchmarks.md and benches/README.md state, and their allowances.

They are read from the tables, so that the pages and the check cannot drift apart.
"""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "docs" / "benchmarks.md", ROOT / "benches" / "README.md"]


def cell(row: str, column: str) -> str:
    """A row is named by its first cell, or by its first few joined with " | "."""
    found: list[str] = []
    text = "\n".join(page.read_text("utf-8") for page in PAGES).replace("`", "")
    for table in re.findall(r"(?m)(?:^\|.*\n)+", text):
        lines = table.splitlines()
        header = [x.strip() for x in lines[0].split("|")]
        if column in header:
            rows = [x.split("|") for x in lines[2:] if x.startswith(f"| {row} |")]
            found += [x[header.index(column)].strip() for x in rows]
    if len(found) != 1:
        raise LookupError(f"the pages have {len(found)} cells in row {row!r}, column {column!r}")
    return found[0]


def number(row: str, column: str) -> float:
    """The number with which a cell starts. 92% is 0.92."""
    found = re.match(r"(\d[\d,]*(?:\.\d+)?)(%?)", cell(row, column))
    if found is None:
        raise LookupError(f"the pages have no number in row {row!r}, column {column!r}")
    return float(found[1].replace(",", "")) / (100 if found[2] else 1)


@dataclass(frozen=True)
class Stated:
    name: str
    figure: float
    allowance: float
    is_floor: bool

    @property
    def limit(self) -> float:
        return self.figure - self.allowance if self.is_floor else self.figure + self.allowance


def read(row: str, column: str, kind: str, is_floor: bool, origin: float = 0) -> Stated:
    """A cell's distance from `origin`. An allowance in percent is a share of that figure."""
    figure, allowance = abs(number(row, column) - origin), number(kind, "Allowance")
    if cell(kind, "Allowance").endswith("%"):
        allowance *= figure
    name = f"{row.replace(' | ', ', ')}: {column}"
    return Stated(name + ("" if is_floor else " (at most)"), figure, allowance, is_floor)


def floor(row: str, column: str, kind: str) -> Stated:
    return read(row, column, kind, is_floor=True)


def ceiling(row: str, column: str, kind: str, origin: float = 0) -> Stated:
    return read(row, column, kind, is_floor=False, origin=origin)


def target(row: str) -> Stated:
    """A target such as "20 or more" or "0.5 or less", which has no allowance."""
    words = cell(row, "Target")
    if not words.endswith((" or more", " or less")):
        raise LookupError(f'the pages have no "or more" or "or less" in the target of {row!r}')
    return Stated(row, number(row, "Target"), 0, is_floor=words.endswith("more"))


# These are rows of the table of allowances.
MEAN_NDCG = "Test NDCG@10, as a mean over seeds"
ONE_NDCG = "Test NDCG@10, otherwise"
VALIDATION_NDCG = "Validation NDCG@10"
NDCG_RATIO = "One training's NDCG@10 over another's"
FACTORS_RATIO = "The factors' NDCG@10 over W's"
EXPECTED = "Expected matches"
ERROR = "A forecast's error, where the years are alike"
SHIFTED_ERROR = "A forecast's error, in the shifted market"
COVERAGE = "The share of intervals that hold"
OPENED = "Either figure of the opened colleges"
MODULE = "A time of the Python module, over its peer's"

FITTING = {
    (cohort, setting): floor(row, cohort, MEAN_NDCG)
    for cohort in ("lithuania", "lithuania-institutions", "wpi")
    for setting, row in {
        "default": "matchrank, default",
        "ranknet": "matchrank, ranknet",
        "plackett-luce": "matchrank, plackett-luce",
        "3 epochs of it": "The same, with train.epochs = 3",
        "--tune": "matchrank, --tune",
    }.items()
}
NEWCOMERS = floor("newcomers", "matchrank", ONE_NDCG)
JOBS = floor("jobs", "matchrank", ONE_NDCG)
COMPLETION = floor("completion", "matchrank", ONE_NDCG)

FIRST_NIGHT = floor("One warm epoch after 2% new students", "Measured", NDCG_RATIO)
LAST_NIGHT = floor("Thirty such nights in a row", "Measured", NDCG_RATIO)
HOGWILD = floor("Hogwild on 16 threads, over five seeds", "Measured", NDCG_RATIO)

FEW_COLLEGES = floor("2,000", "Validation NDCG@10", VALIDATION_NDCG)
SAMPLED_COLLEGES = floor("25,000, sampled", "Validation NDCG@10", VALIDATION_NDCG)
EXACT_COLLEGES = floor("25,000, exact", "Validation NDCG@10", VALIDATION_NDCG)
FACTORS = floor("The factors' validation NDCG@10", "Measured", FACTORS_RATIO)
ONE_PROCESS = floor("One process", "Validation NDCG@10", VALIDATION_NDCG)
SPARK = floor("Two executors of one core, four shards", "Validation NDCG@10", VALIDATION_NDCG)


def forecast(row: str, truth: str, column: str, kind: str) -> dict[str, Stated]:
    """One market's figures, by the yardstick's names. A share counts by its gap to the truth."""
    shares = {"unplaced": "Share unplaced", "first_choice": "Share at first choice"}
    return {
        **{key: ceiling(row, x, kind, origin=number(truth, x)) for key, x in shares.items()},
        "cutoff_error": ceiling(row, "Error of cut-offs", kind),
        "second_choice_error": ceiling(row, "Error of second choices", kind),
        "applicants_covered": floor(APPLICANTS, column, COVERAGE),
        "placed_covered": floor("Placements within theirs", column, COVERAGE),
        "chance_error": ceiling("The error of admission, in its worst tenth", column, kind),
    }


APPLICANTS = "Colleges whose true applicants are within the 90% interval"
FORECASTS = {
    "alike": forecast("matchrank", "The true lists", "Alike", ERROR),
    "shifted": forecast("Shifted: matchrank", "Shifted: the true lists", "Shifted", SHIFTED_ERROR),
}
# Intervals that are far too wide would pass every floor.
NOT_TOO_WIDE = ceiling(APPLICANTS, "Alike", COVERAGE)
OPENED_ERROR = ceiling("The error of the opened colleges' applicants", "Measured", OPENED)
OPENED_COVERED = floor("Opened colleges within their interval", "Measured", OPENED)

# The first is the yardstick's own.
SHAPES = ((3000, 2000), (4000, 4000), (6000, 1500), (2000, 5000))
MATCHES = {
    (students, colleges, crowding): floor(
        f"{students:,} \N{MULTIPLICATION SIGN} {colleges:,} | {crowding:g}", "Mutual", EXPECTED
    )
    for students, colleges in SHAPES
    for crowding in (0.0, 0.5, 0.75)
}

SCALE = {
    ("million", "times faiss"): target("Time of million, over faiss' search"),
    ("million", "share of the true tastes' NDCG"): target("Its NDCG@10, over the true tastes'"),
    ("board", "times LightFM"): target("Time of board, over LightFM's"),
    ("board", "GiB"): target("Peak GiB of board"),
    ("board", "NDCG"): target("NDCG@10 of board"),
    ("nation", "times one region"): target("Time of ten regions, over that of one"),
}
REGIONS_TIME = target("Time of 50 regions, over that of one")
REGIONS_PEAK = target("Peak GiB of 50 regions")

LOG_NDCG = {log: target(f"NDCG@10 on {log}") for log in ("beauty", "tweetings")}
LOG_CPU_TIME = target("CPU time on beauty, over EASE's")
PUBLISHED = target("Nights published, of 21")
CAUGHT = target("Events caught, over the best trend's")
WARM_TRAINING = target("A warm night's train stage, over a cold run's")
LOG_PEAK = target("Peak GiB of 10,000,000 events")
LOG_GROWTH = target("Time of 10,000,000 events, over that of 1,000,000")

REPLIES = [
    target("AUC among one woman's dates: the peer's lead"),
    target("AUC over all dates: the peer's lead"),
    target("Error of calibration"),
]
RESERVES = target("Time with two reserves, over that with none")
TWO_CORES = target("Requests on two cores, over those on one")
ADDING = target("Time to add a college, over that of a scoring run")

FRAMES_FIT = ceiling("A fit from pandas frames", "Over the command's", MODULE)
RECOMMEND = {
    form: ceiling(form.capitalize(), "Over LightGBM's", MODULE)
    for form in ("a dict", "a pyarrow table", "a polars frame", "a pandas frame")
}
