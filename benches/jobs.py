"""A job market where only shared skills and words decide: matchrank beside LightGBM.

The market is seeded, with 10,000 seekers and 400 jobs. matchrank gets the cells, with `sets`,
`text` and `overlap`. LightGBM gets popularity and six overlaps that were computed for it, and its
time leaves out computing them.
"""

import time
from dataclasses import dataclass
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import stated
from command import run, write_pipeline
from numpy.typing import NDArray
from results import Results

SEEKERS, JOBS, SKILLS, WORDS, LIST_LENGTH = 10_000, 400, 200, 2000, 5
# The most common words are fillers, whose sharing decides nothing.
FILLERS = 30
NEGATIVES = 100
Matrix = NDArray[np.float64]


@dataclass
class Side:
    """How often each member has each skill, and each word."""

    skills: Matrix
    words: Matrix

    @classmethod
    def draw(cls, draws: np.random.Generator, count: int) -> "Side":
        def counts(terms: int, sizes: tuple[int, int], offset: int) -> Matrix:
            chances = 1 / (np.arange(terms) + offset)
            lengths = draws.integers(*sizes, count)
            return draws.multinomial(lengths, chances / chances.sum()).astype(float)

        return cls(np.minimum(counts(SKILLS, (3, 10), 20), 1), counts(WORDS, (20, 60), 3))

    def table(self, key: str, skills: str, words: str) -> pd.DataFrame:
        def spelled(rows: Matrix, prefix: str, mark: str) -> list[str]:
            terms = (np.repeat(np.arange(len(row)), row.astype(int)) for row in rows)
            return [mark.join(f"{prefix}{term}" for term in row) for row in terms]

        cells = {skills: spelled(self.skills, "skill ", "; "), words: spelled(self.words, "w", " ")}
        return pd.DataFrame(cells).rename_axis(key).reset_index()


def overlaps_by_hand(seekers: Side, jobs: Side) -> list[Matrix]:
    """What a data scientist would compute for each pair."""
    shared = seekers.skills @ jobs.skills.T
    ours, theirs = seekers.skills.sum(1)[:, None], jobs.skills.sum(1)
    everyone = np.vstack([seekers.words, jobs.words]) > 0
    idf = np.log((1 + len(everyone)) / (1 + everyone.sum(0)))
    a, b = (side.words * idf for side in (seekers, jobs))
    cosine = a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    held, wanted = (np.minimum(side.words, 1) for side in (seekers, jobs))
    of_words = [cosine, held @ wanted.T, held * idf @ wanted.T]
    return [shared, shared / (ours + theirs - shared), shared / theirs, *of_words]


def ndcg(scores: Matrix, gains: Matrix) -> float:
    discount = 1 / np.log2(np.arange(10) + 2)
    top = np.take_along_axis(gains, np.argsort(-scores, axis=1)[:, :10], 1)
    return float(np.mean(top @ discount / (-np.sort(-gains, axis=1)[:, :10] @ discount)))


def lightgbm(pairs: Matrix, gains: Matrix, split: NDArray[np.str_]) -> tuple[float, float]:
    """The test NDCG@10 and the seconds of the fit that validates best."""

    def sampled(part: str) -> lgb.Dataset:
        own = gains[split == part]
        kept = (own > 0) | (np.random.default_rng(0).random(own.shape) < NEGATIVES / JOBS)
        return lgb.Dataset(pairs[split == part][kept], own[kept], group=kept.sum(1))

    def rated(model: lgb.Booster, part: str) -> float:
        scores = np.asarray(model.predict(pairs[split == part].reshape(-1, pairs.shape[2])))
        return ndcg(scores.reshape(-1, JOBS), gains[split == part])

    fits = []
    for leaves in (4, 15, 63):
        start = time.perf_counter()
        keys = {"objective": "lambdarank", "label_gain": list(range(11)), "eval_at": [10]}
        tree = {"learning_rate": 0.05, "num_leaves": leaves, "min_data_in_leaf": 200}
        model = lgb.train(
            {**keys, **tree, "num_threads": 2, "verbose": -1},
            sampled("train"),
            600,
            [sampled("validation")],
            callbacks=[lgb.early_stopping(30, verbose=False)],
        )
        fits.append((time.perf_counter() - start, model))
    seconds, model = max(fits, key=lambda fit: rated(fit[1], "validation"))
    return rated(model, "test"), seconds


def measure(results: Results, scratch: Path) -> None:
    draws = np.random.default_rng(0)
    seekers, jobs = Side.draw(draws, SEEKERS), Side.draw(draws, JOBS)
    held, wanted = (np.minimum(side.words[:, FILLERS:], 1) for side in (seekers, jobs))
    utility = 1.5 * seekers.skills @ jobs.skills.T + held @ wanted.T
    lists = np.argsort(-utility - draws.gumbel(size=utility.shape), axis=1)[:, :LIST_LENGTH]
    gains = np.zeros(utility.shape)
    np.put_along_axis(gains, lists, 10 - np.arange(LIST_LENGTH), 1)
    split = np.array(["test", "validation", "train", "train", "train"])[np.arange(SEEKERS) % 5]

    students, ranks = np.indices(lists.shape).reshape(2, -1)
    choices = {"student_id": students, "college_id": lists.ravel(), "rank": ranks + 1}
    tables = {
        "students": seekers.table("student_id", "skills", "about").assign(split=split),
        "colleges": jobs.table("college_id", "needs", "description"),
        "preferences": pd.DataFrame(choices),
    }
    for name, table in tables.items():
        table.to_parquet(scratch / f"{name}.parquet")
    keys: dict[str, object] = {
        "split.column": "split",
        "students.sets": ["skills"],
        "students.text": ["about"],
        "colleges.sets": ["needs"],
        "colleges.text": ["description"],
        "features.overlap": [["skills", "needs"], ["about", "description"]],
    }
    done, latest = (
        run(write_pipeline(scratch / "pipeline.toml", scratch, keys)),
        scratch / "out/latest",
    )
    rows = pd.read_parquet(latest / "scores").sort_values("student_id")
    order = pd.read_parquet(latest / "embeddings/colleges.parquet").college_id.argsort()
    ours = ndcg(np.stack(rows.scores)[split == "test"][:, order], gains[split == "test"])
    seconds = done.stage_seconds("ingest", "pairs", "train")
    note = f"{ours:.4f}; whole run {done.seconds:.1f} s"
    results.add("fit a job market", "matchrank", seconds, done.peak_mib, note)
    results.hold(stated.JOBS, ours)
    if not results.is_first:
        return

    popularity = np.broadcast_to(gains[split == "train"].sum(0), gains.shape)
    pairs = np.stack([*overlaps_by_hand(seekers, jobs), popularity], axis=2)
    theirs, seconds = lightgbm(pairs, gains, split)
    ceiling = ndcg(utility[split == "test"], gains[split == "test"])
    note = f"{theirs:.4f}; the true tastes give {ceiling:.4f}"
    results.show("fit a job market", "lightgbm, given the overlaps", seconds, note=note)
    results.at_least("job market: default NDCG@10, against LightGBM's", ours, theirs)
