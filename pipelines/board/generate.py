"""Writes a synthetic job board: a Parquet file a day of new seekers, new vacancies and events.

A day depends only on the seed, the sizes and the days before it. So asking for one day more adds a
file to each folder and changes no other, as a nightly export does. docs/logs.md shows its use.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray

# Each category's roles, and then its skills.
CATEGORIES = {
    "Accounting": ("auditor, bookkeeper, tax adviser", "audit, tax, payroll, budgeting, sql"),
    "Care": ("nurse, carer, paramedic", "nursing, first aid, dementia, triage, driving"),
    "Catering": ("chef, baker, waiter", "cooking, baking, hygiene, wine, budgeting"),
    "Engineering": ("welder, surveyor, machinist", "welding, cad, surveying, hydraulics, python"),
    "Logistics": ("driver, picker, dispatcher", "driving, forklift, routing, customs, stock"),
    "Retail": ("cashier, buyer, store manager", "sales, stock, display, tills, payroll"),
    "Software": ("developer, data analyst, tester", "python, sql, cloud, security, testing"),
    "Teaching": ("teacher, tutor, coach", "maths, english, science, sport, first aid"),
}
ROLES = [(name, role) for name, words in CATEGORIES.items() for role in words[0].split(", ")]
CATEGORY_OF_ROLE = np.array([category for category, _ in ROLES])
CITIES = ["Eastport", "Riverside", "Hillcrest", "Northfield", "Lakeside", "Westbridge"]
GRADES = ["Junior", "Experienced", "Senior"]
START = datetime(2026, 3, 1)
# The board starts with as many seekers and vacancies as arrive in this many days.
FIRST_DAYS = 10

TEXT, TIME, SET = pa.string(), pa.timestamp("ms"), pa.list_(pa.string())
SCHEMAS = {
    "seekers": pa.schema(
        {"seeker": TEXT, "category": TEXT, "city": TEXT, "years_worked": pa.int64(), "skills": SET}
    ),
    "vacancies": pa.schema(
        {"vacancy": TEXT, "title": TEXT, "category": TEXT, "city": TEXT, "salary": pa.int64()}
        | {"skills": SET, "posted": TIME, "expires": TIME}
    ),
    "events": pa.schema({"seeker": TEXT, "vacancy": TEXT, "time": TIME, "event": TEXT}),
}
Row = tuple[object, ...]


@dataclass
class Seeker:
    id: str
    city: int
    grade: int
    skills: set[str]
    # How much they like each role. The profile gives only the category in which this began.
    taste: NDArray[np.float64]
    visit_chance: float
    arrives: int
    leaves: int
    last_events: dict[str, str] = field(default_factory=dict)


@dataclass
class Vacancy:
    id: str
    role: int
    city: int
    grade: int
    skills: set[str]
    # What makes it popular. No column shows this, so it must be learned from the events.
    appeal: float
    posted: datetime
    expires: datetime


def draw_skills(random: Generator, category: str) -> list[str]:
    skills = CATEGORIES[category][1].split(", ")
    return sorted(random.choice(skills, random.integers(1, 4), replace=False).tolist())


def new_seeker(random: Generator, number: int, day: int) -> tuple[Seeker, Row]:
    role, city, years = (int(random.integers(x)) for x in (len(ROLES), len(CITIES), 24))
    category = ROLES[role][0]
    skills = draw_skills(random, category)
    taste = random.normal(0, 0.7, len(ROLES)) + 3 * (category == CATEGORY_OF_ROLE)
    taste[role] += 2
    chance, leaves = random.uniform(0.1, 0.5), day + int(random.geometric(1 / 20))
    seeker = Seeker(f"S{number}", city, years // 8, set(skills), taste, chance, day, leaves)
    return seeker, (seeker.id, category, CITIES[city], years, skills)


def new_vacancy(random: Generator, number: int, day: int) -> tuple[Vacancy, Row]:
    role, city, grade = (int(random.integers(len(x))) for x in (ROLES, CITIES, GRADES))
    category, name = ROLES[role]
    skills, bonus = draw_skills(random, category), random.normal()
    posted = START + timedelta(days=day, hours=int(random.integers(18)) if day else 0)
    expires = posted + timedelta(days=int(random.integers(10, 31)))
    appeal = 0.3 * bonus + random.normal(0, 0.7)
    vacancy = Vacancy(f"V{number}", role, city, grade, set(skills), appeal, posted, expires)
    title, salary = f"{GRADES[grade]} {name}", 1000 * round(32 + 12 * grade + 4 * bonus)
    return vacancy, (vacancy.id, title, category, CITIES[city], salary, skills, posted, expires)


def liking(seeker: Seeker, vacancy: Vacancy) -> float:
    fit = 2 * (seeker.city == vacancy.city) - 0.7 * abs(seeker.grade - vacancy.grade)
    return float(seeker.taste[vacancy.role]) + fit + 0.4 * len(seeker.skills & vacancy.skills)


def session(
    random: Generator, seeker: Seeker, vacancies: list[Vacancy], day: int, trend: list[float]
) -> Iterator[Row]:
    """One visit's events. A vacancy that was viewed on an earlier visit may be viewed again."""
    time = START + timedelta(days=day, seconds=int(random.integers(7 * 3600, 21 * 3600)))
    # A visit has a role of its own in mind, so its first events tell of its next ones.
    mood = random.normal(0, 1, len(ROLES))
    scored = []
    for vacancy, noise in zip(vacancies, random.gumbel(size=len(vacancies)), strict=True):
        last = seeker.last_events.get(vacancy.id)
        if vacancy.posted <= time < vacancy.expires - timedelta(hours=3) and last in (None, "view"):
            notice = trend[vacancy.role] + vacancy.appeal - 0.08 * (time - vacancy.posted).days
            scored.append((liking(seeker, vacancy) + mood[vacancy.role] + notice + noise, vacancy))
    scored.sort(key=lambda pair: -pair[0])
    for _, vacancy in scored[: min(random.geometric(0.35), 12)]:
        verdict = liking(seeker, vacancy) + float(random.logistic())
        for event in ["view"] + ["apply"] * (verdict > 7.5) + ["dismiss"] * (verdict < 2.5):
            time += timedelta(seconds=int(random.integers(10, 300)))
            seeker.last_events[vacancy.id] = event
            yield seeker.id, vacancy.id, time, event


def days(seed: int, daily_seekers: int, daily_vacancies: int) -> Iterator[dict[str, list[Row]]]:
    """Each day's rows of the three tables, without end."""
    random = np.random.default_rng(seed)
    seekers: list[Seeker] = []
    vacancies: list[Vacancy] = []
    # How much each role is in fashion.
    trend = np.zeros(len(ROLES))
    day = 0
    while True:
        rows: dict[str, list[Row]] = {name: [] for name in SCHEMAS}
        for _ in range(daily_seekers * (1 if day else FIRST_DAYS)):
            seeker, row = new_seeker(random, len(seekers) + 1, day)
            seekers.append(seeker)
            rows["seekers"].append(row)
        for _ in range(daily_vacancies * (1 if day else FIRST_DAYS)):
            vacancy, row = new_vacancy(random, len(vacancies) + 1, day)
            vacancies.append(vacancy)
            rows["vacancies"].append(row)
        trend = 0.9 * trend + random.normal(0, 0.3, len(ROLES))
        current = [x for x in vacancies if x.expires > START + timedelta(days=day)]
        for seeker in (x for x in seekers if day < x.leaves):
            seeker.taste = 0.98 * seeker.taste + random.normal(0, 0.25, len(ROLES))
            if day == seeker.arrives > 0 or random.random() < seeker.visit_chance:
                rows["events"].extend(session(random, seeker, current, day, trend.tolist()))
        yield rows
        day += 1


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give a number above 0")
    return int(text)


def main() -> None:
    default_folder = Path(__file__).resolve().parents[2] / "out/board-data"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--days", type=positive, default=28, help="the length of the log")
    parser.add_argument("--seekers", type=positive, default=40, help="new seekers a day")
    parser.add_argument("--vacancies", type=positive, default=15, help="new vacancies a day")
    parser.add_argument("--seed", type=int, default=0, help="another number gives another board")
    parser.add_argument("--folder", type=Path, default=default_folder, help="where to write")
    options = parser.parse_args()
    for name in SCHEMAS:
        (options.folder / name).mkdir(parents=True, exist_ok=True)
        # The days of an earlier, longer board would be read as part of this one.
        for file in (options.folder / name).glob("day-????-??-??.parquet"):
            file.unlink()
    board, events = days(options.seed, options.seekers, options.vacancies), 0
    for day in range(options.days):
        tables = next(board)
        events += len(tables["events"])
        for name, rows in tables.items():
            records = [dict(zip(SCHEMAS[name].names, row, strict=True)) for row in rows]
            file = options.folder / name / f"day-{START + timedelta(days=day):%Y-%m-%d}.parquet"
            pq.write_table(pa.Table.from_pylist(records, SCHEMAS[name]), file)
    print(f"Wrote {events:,} events of {options.days} days to {options.folder}")


if __name__ == "__main__":
    main()
