"""A seeded school district, and its rules for seats carried out plainly, one step at a time."""

from collections import Counter

import numpy as np
import pandas as pd
from logs import toml

PLACE = ["lat", "lon"]
KEYS = {
    "students.location": PLACE,
    "colleges.location": PLACE,
    "colleges.capacity": "seats",
    "colleges.label": "name",
}


def tables(seed=0, students=150, colleges=8):
    random, ids = np.random.default_rng(seed), np.arange(1, colleges + 1)

    def places(count):
        zones = random.choice(["east", "west", "north"], count)
        degrees = random.uniform(54, 54.2, (2, count))
        return {"zone": zones, "lat": degrees[0], "lon": degrees[1]}

    seats = random.integers(5, 25, colleges) * students // (18 * colleges)
    schools = {"college_id": ids, "name": [f"School {x}" for x in ids], "seats": seats}
    schools |= {"special_seats": seats // 5, "floor": np.where(ids % 3 == 0, 30, np.nan)}
    current = np.full(students, np.nan)
    sure = np.repeat(ids, seats // 4)
    current[random.choice(students, len(sure), replace=False)] = sure
    children = {
        "student_id": np.arange(students),
        "sibling": random.random(students) < 0.2,
        "exam": random.integers(0, 11, students) * 10,
        "low_income": random.random(students) < 0.3,
        "special": random.random(students) < 0.15,
        "family": [
            f"F{x}" if x < students // 4 else None for x in random.permutation(students) // 2
        ],
        "current": current,
    }
    appeal = random.normal(size=colleges)
    rows = [
        (student, college, rank)
        for student in range(students - 3)
        for rank, college in enumerate(
            ids[np.argsort(-appeal - random.gumbel(size=colleges))][: random.integers(1, 5)], 1
        )
    ]
    return (
        pd.DataFrame(children | places(students)),
        pd.DataFrame(schools | places(colleges)),
        pd.DataFrame(rows, columns=["student_id", "college_id", "rank"]),
    )


def write(folder, frames, keys):
    """Writes the three tables and a pipeline file, and returns the file."""
    keys = {"output": "out"} | keys
    for name, table in zip(("students", "colleges", "preferences"), frames, strict=True):
        table.to_parquet(folder / f"{name}.parquet", index=False)
        keys[f"{name}.path"] = f"{name}.parquet"
    (file := folder / "pipeline.toml").write_text(
        "".join(f"{key} = {toml(x)}\n" for key, x in keys.items())
    )
    return file


class PlainRules:
    """`results` give the lottery's numbers, and nothing else."""

    def __init__(self, frames, rules, has_floors, results):
        self.students, self.colleges = (
            x.set_index(x.columns[0]).to_dict("index") for x in frames[:2]
        )
        self.rules, self.has_floors = rules, has_floors
        self.lottery = results.table("assignment").set_index("student_id").lottery.to_dict()
        used = results.table("assignment_lists").set_index(["student_id", "college_id"])
        self.tickets = used.lottery.to_dict() if "lottery" in used else {}
        self.stated = frames[2].groupby("student_id").college_id.agg(list).to_dict()
        self.lists = {i: list(self.stated.get(i, [])) for i in self.students}
        for student, choices in self.lists.items():
            if self.guarantee(student) not in (None, *choices):
                choices.append(self.guarantee(student))

    def guarantee(self, student):
        college = self.students[student]["current"]
        return int(college) if self.rules.get("guarantee") and college > 0 else None

    def distance(self, student, college):
        a, b = (
            np.radians([x["lat"], x["lon"]])
            for x in (self.students[student], self.colleges[college])
        )
        return (
            np.sin((a[0] - b[0]) / 2) ** 2
            + np.cos(a[0]) * np.cos(b[0]) * np.sin((a[1] - b[1]) / 2) ** 2
        )

    def clears(self, student, college):
        return not (
            self.has_floors and self.students[student]["exam"] < self.colleges[college]["floor"]
        )

    def strength(self, student, college):
        def value(key):
            if isinstance(key, list):
                return self.students[student][key[0]] == self.colleges[college][key[1]]
            return (
                -self.distance(student, college)
                if key == "distance"
                else self.students[student][key]
            )

        if not self.clears(student, college):
            return (False,)
        number = self.tickets.get((student, college), self.lottery[student])
        return (True, *map(value, self.rules["priority_by"]), -number, -student)

    def choose(self, college, rounds):
        """The kind of seat of each applicant whom the college takes. `rounds` has their rounds."""
        row = self.colleges[college]
        taken = {x: "guarantee" for x in rounds if self.guarantee(x) == college}
        pools = [
            (
                x["students"],
                row[x["seats"]] if "seats" in x else int(x["share"] * row["seats"] + 1e-9),
            )
            for x in self.rules.get("reserve", [])
        ]
        order = sorted(rounds, key=lambda x: self.strength(x, college), reverse=True)
        for number in sorted(set(rounds.values())):
            for kind, quota in [*pools, ("open", row["seats"])]:
                for student in (x for x in order if rounds[x] == number and x not in taken):
                    has_room = len(taken) < row["seats"] and Counter(taken.values())[kind] < quota
                    if (
                        has_room
                        and self.clears(student, college)
                        and self.students[student].get(kind, True)
                    ):
                        taken[student] = kind
        return taken

    def admit(self):
        steps = dict.fromkeys(self.lists, 0)
        is_immediate = self.rules.get("mechanism") == "immediate-acceptance"
        while True:
            wishes = {x: self.lists[x][at] for x, at in steps.items() if at < len(self.lists[x])}
            seats = {}
            for college in self.colleges:
                rounds = {x: steps[x] * is_immediate for x in wishes if wishes[x] == college}
                seats |= {x: (college, kind) for x, kind in self.choose(college, rounds).items()}
            if len(seats) == len(wishes):
                return seats
            steps = {x: at + (x in wishes and x not in seats) for x, at in steps.items()}

    def swap(self, seats):
        left = {student: seat[0] for student, seat in seats.items()}

        def holder(college):
            holders = (x for x in left if left[x] == college)
            return max(holders, key=lambda x: self.strength(x, college), default=None)

        def wish(student):
            return next(
                x
                for x in self.lists[student]
                if x == left[student] or (holder(x) is not None and self.clears(student, x))
            )

        while left:
            path = [next(iter(left))]
            while (member := holder(wish(path[-1]))) not in path:
                path.append(member)
            for student, college in [(x, wish(x)) for x in path[path.index(member) :]]:
                if left.pop(student) != college:
                    seats[student] = (college, "swap")

    def seats(self):
        """Each placed student's college and kind of seat."""
        seats = self.admit()
        if self.rules.get("swaps"):
            self.swap(seats)
        waiting = set(self.stated) - set(seats) if self.rules.get("fallback") else []
        for student in sorted(waiting, key=lambda x: (self.lottery[x], x)):
            placed = Counter(seat[0] for seat in seats.values())
            free = [
                j
                for j, x in self.colleges.items()
                if placed[j] < x["seats"] and self.clears(student, j)
            ]
            if free:
                seats[student] = (min(free, key=lambda x: self.distance(student, x)), "fallback")
        return seats
