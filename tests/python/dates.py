"""A seeded market in which both sides have said yes or no, and the true chance of each yes."""

import json

import numpy as np
import pandas as pd
from logs import toml

TRADES = ["care", "cooking", "driving", "software"]
SKILLS = [f"skill{x}" for x in range(12)]
# Some students have these, and none of the run's colleges does.
RARE_SKILLS = ["rare0", "rare1"]
PLACE = ["lat", "lon"]


def profiles(random, name, ids, skills):
    count = len(ids)
    return pd.DataFrame(
        {
            name: ids,
            "trade": random.choice(TRADES, count),
            "level": random.normal(size=count).round(2),
            "skills": ["; ".join(random.choice(skills, 3, replace=False)) for _ in ids],
            "zone": random.choice(["north", "south"], count),
            "lat": random.uniform(54, 55, count).round(3),
            "lon": random.uniform(23, 24, count).round(3),
        }
    )


def new_colleges(random, ids):
    return profiles(random, "college_id", ids, SKILLS + RARE_SKILLS).assign(seats=5)


def side_keys(own, other, answer):
    keys = {"preferences.path": "pairs.parquet", "preferences.rank": answer}
    for role, name in (("student", own), ("college", other)):
        section = {"path": f"{name}s.parquet", "id": f"{name}_id", "sets": ["skills"]}
        keys |= {f"{role}s.{key}": x for key, x in (section | {"location": PLACE}).items()}
        keys[f"preferences.{role}"] = f"{name}_id"
    return keys | {
        "preferences.high_first": True,
        "preferences.least": 1,
        "features.same": [["trade", "trade"]],
        "features.overlap": [["skills", "skills"]],
        "eligibility.same": [["zone", "zone"]],
        "train.mode": "deterministic",
        "train.loss": "plackett-luce",
        "train.epochs": 6,
        "output": answer,
    }


class Dates:
    """Each student has met half of the colleges of their zone."""

    def __init__(self, matchrank, folder, seed=0, students=500, colleges=80):
        self.matchrank, self.folder = matchrank, folder
        random = np.random.default_rng(seed)
        self.students = profiles(random, "student_id", range(students), SKILLS + RARE_SKILLS)
        self.colleges = profiles(random, "college_id", range(1000, 1000 + colleges), SKILLS)
        self.colleges["seats"] = 5
        pairs = self.students.merge(self.colleges, on="zone")
        fit = 1.5 * (pairs.trade_x == pairs.trade_y) + 0.5 * pairs.level_x * pairs.level_y
        for answer, level in (("ours", pairs.level_y), ("theirs", pairs.level_x)):
            of_student, of_college = random.normal(size=students), random.normal(size=colleges)
            own = of_student[pairs.student_id] + of_college[pairs.college_id - 1000]
            pairs[f"true_{answer}"] = 1 / (1 + np.exp(0.8 - fit - 0.5 * level - 0.9 * own))
            pairs[answer] = (random.random(len(pairs)) < pairs[f"true_{answer}"]).astype(int)
        is_met = random.random(len(pairs)) < 0.5
        self.met, self.unmet = pairs[is_met], pairs[~is_met]
        pairs = self.met[["student_id", "college_id", "ours", "theirs"]]
        self.put(students=self.students, colleges=self.colleges, pairs=pairs)
        self.keys = side_keys("student", "college", "ours") | {"colleges.capacity": "seats"}

    def put(self, **tables):
        for name, table in tables.items():
            table.to_parquet(self.folder / f"{name}.parquet", index=False)

    def write(self, keys):
        lines = (f"{key} = {toml(x)}\n" for key, x in keys.items() if x is not None)
        (file := self.folder / f"{keys['output']}.toml").write_text("".join(lines))
        return file

    def run(self, keys=None, *flags):
        keys = self.keys | (keys or {})
        self.matchrank("run", self.write(keys), "--accept", "--threads=1", *flags)
        return (self.folder / keys["output"] / "latest").resolve()

    def run_other_side(self, keys=None):
        keys = side_keys("college", "student", "theirs") | (keys or {})
        return self.run({"colleges.capacity": None, "students.ignore": ["seats"]} | keys)

    def run_both_sides(self, keys=None):
        return self.run({"mutual.other": str(self.run_other_side(keys))} | (keys or {}))


def ask(matchrank, run, requests, *flags):
    """The answers to some requests, of which none may fail."""
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = matchrank("recommend", run, *flags, stdin=lines)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer.get("error") for answer in answers] == [None] * len(requests)
    return [pd.DataFrame(answer["recommendations"]) for answer in answers]


def records(table):
    return json.loads(table.to_json(orient="records", date_format="iso"))


def score_matrix(run):
    """A row for each student and a column for each college, with NaN where it is closed."""
    rows = pd.read_parquet(run / "scores")
    colleges = pd.read_parquet(run / "embeddings/colleges.parquet").college_id
    return pd.DataFrame(np.stack(rows.scores), rows.student_id, colleges).astype(float)
