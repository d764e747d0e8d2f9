"""A seeded job board with planted structure, and a folder in which to run a log."""

import functools
import json

import numpy as np
import pandas as pd

START, DAY = pd.Timestamp("2026-01-01"), pd.Timedelta(days=1)
DAYS, STUDENTS, COLLEGES, FIRST_COLLEGE = 60, 400, 60, 101
AS_OF, HORIZON = START + DAYS * DAY, 7 * DAY
TEST_CUT = AS_OF - HORIZON
FIELDS = ["art", "law", "nursing", "physics", "teaching"]
LEVELS = {"view": 1, "apply": 3, "dismiss": 0}
KINDS = {"preferences.kind": "event", "preferences.levels": LEVELS}
# One loss and few epochs keep a run short.
KEYS = {
    "preferences.time": "time",
    "split.horizon": "7d",
    "train.mode": "deterministic",
    "train.loss": "plackett-luce",
    "train.epochs": 5,
}


def field_of(college_id):
    return FIELDS[(college_id - FIRST_COLLEGE) % len(FIELDS)]


def successor(college_id):
    """The college that is most often chosen after this one. It has the same field."""
    return FIRST_COLLEGE + (college_id - FIRST_COLLEGE + len(FIELDS)) % COLLEGES


def colleges():
    ids = range(FIRST_COLLEGE, FIRST_COLLEGE + COLLEGES)
    return pd.DataFrame({"college_id": ids, "field": map(field_of, ids)})


def students():
    rows = range(STUDENTS)
    interests = [FIELDS[row % len(FIELDS)] for row in rows]
    return pd.DataFrame({"student_id": [f"person{row:04}" for row in rows], "interest": interests})


def log_of(events):
    """A log from tuples of a student, a college, the days since `START`, and a kind."""
    log = pd.DataFrame(events, columns=["student_id", "college_id", "time", "event"])
    log["time"] = START + pd.to_timedelta(np.ceil(log.time * 86_400), unit="s")
    return log.sort_values("time", kind="stable", ignore_index=True)


def events(seed=0):
    """A log that ends at `AS_OF`. Students keep to their interest, and often take a successor."""
    return planted_events(seed).copy()


@functools.cache
def planted_events(seed):
    random, rows, ids = np.random.default_rng(seed), [], colleges().college_id.to_numpy()
    appeal = random.gamma(3, size=COLLEGES)
    for student, interest in students().itertuples(index=False):
        chances = appeal * [30 if field_of(x) == interest else 1 for x in ids]
        college, first_day = None, random.uniform(0, DAYS - 2)
        for day in np.sort(random.uniform(first_day, min(first_day + 25, DAYS), 6)):
            follows = college is not None and random.random() < 0.6
            college = (
                successor(college) if follows else random.choice(ids, p=chances / chances.sum())
            )
            rows.append((student, college, day, random.choice(["view", "apply"], p=[0.7, 0.3])))
        if random.random() < 0.3:
            rows.append((student, random.choice(ids), random.uniform(first_day, DAYS), "dismiss"))
    return log_of([*rows, ("person0000", FIRST_COLLEGE, DAYS, "view")])


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(x)} = {toml(y)}" for x, y in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value)


class Board:
    """A folder with a log, its colleges and a pipeline file."""

    def __init__(self, matchrank, folder):
        self.matchrank, self.folder, self.file = matchrank, folder, folder / "pipeline.toml"
        self.keys = {"output": "out"} | KEYS | KINDS
        self.put(colleges=colleges(), preferences=events())

    def put(self, **tables):
        for name, table in tables.items():
            table.to_parquet(self.folder / f"{name}.parquet", index=False)
            self.keys[f"{name}.path"] = f"{name}.parquet"
        return self

    def write(self, keys=None):
        """Writes the pipeline file with `keys` over the board's own. None removes a key."""
        keys = self.keys | (keys or {})
        lines = (f"{key} = {toml(value)}\n" for key, value in keys.items() if value is not None)
        self.file.write_text("".join(lines))
        return self.file

    def attempt(self, keys=None, *flags, code=0):
        threads = [] if any(x.startswith("--threads") for x in flags) else ["--threads=1"]
        return self.matchrank("run", self.write(keys), *threads, *flags, code=code)

    def night(self, keys=None, *flags):
        """The folder of a run that the gate has passed."""
        run_id = json.loads(self.attempt(keys, "--json", *flags).stdout)["run_id"]
        return self.folder / (self.keys | (keys or {}))["output"] / "runs" / run_id

    def run(self, keys=None, *flags):
        """The folder of a run, whatever the gate makes of it."""
        return self.night(keys, "--accept", *flags)

    def refusal(self, keys=None):
        return self.attempt(keys, code=2).stderr

    def answers(self, run, *requests, top_k=10):
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        done = self.matchrank("recommend", run, f"--top-k={top_k}", stdin=lines, code=None)
        answers = [json.loads(line) for line in done.stdout.splitlines()]
        assert len(answers) == len(requests), done.stderr
        return answers

    def rankings(self, run, *requests, top_k=10):
        """The ids of the colleges in the answer to each request, best first."""
        answers = self.answers(run, *requests, top_k=top_k)
        return [[x["college_id"] for x in answer["recommendations"]] for answer in answers]


def manifest(run):
    return json.loads((run / "manifest.json").read_text())


def clock(run):
    """The time of a run, its horizon and its cuts."""
    log = manifest(run)["cohort"]["log"]
    return {key: log[key] for key in ("as_of", "horizon", "test_cut", "validation_cut")}


def ranked(run, name="recommendations"):
    table = pd.read_parquet(run / name)[["student_id", "college_id", "rank", "score"]]
    return table.sort_values(["student_id", "rank"], ignore_index=True)


def ndcgs(metrics, split="test"):
    """Each model's NDCG@10 over all students, from a run or its table of metrics."""
    if not isinstance(metrics, pd.DataFrame):
        metrics = pd.read_parquet(metrics / "metrics.parquet")
    rows = metrics[metrics.slice_column.isna()].query("metric == 'ndcg' and k == 10")
    return rows[rows.split == split].set_index("model").value.to_dict()


def assert_same_result(ours, theirs):
    assert clock(ours) == clock(theirs)
    for name in ("recommendations", "backtest"):
        pd.testing.assert_frame_equal(ranked(ours, name), ranked(theirs, name), check_exact=True)
    assert ndcgs(ours) == ndcgs(theirs)
