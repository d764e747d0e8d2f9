"""The metrics agree with trec_eval's and scikit-learn's, on the sample and on a real cohort."""

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from sklearn.metrics import ndcg_score

TREC_NAMES = {"ndcg": "ndcg_cut", "map": "map_cut", "recall": "recall", "precision": "P"}


@pytest.fixture(params=["sample", "lithuania"])
def pipeline(request, sample, use_cohort):
    if request.param != "sample":
        use_cohort(request.param)
    return sample


def matrices(folder):
    """The test students' scores and gains, and the training students' summed gains."""
    run = folder / "out/latest"
    colleges = pd.read_parquet(run / "embeddings/colleges.parquet").college_id
    splits = pd.read_parquet(run / "student_metrics").groupby("student_id").split.first()
    lists = pd.read_parquet(folder / "preferences.parquet").assign(gain=lambda x: 11 - x["rank"])
    gains = lists.pivot(index="student_id", columns="college_id", values="gain")
    gains = gains.reindex(columns=colleges).fillna(0).astype(int)
    tested = splits.index[splits == "test"]
    rows = pd.read_parquet(run / "scores").set_index("student_id").scores[tested]
    scores = pd.DataFrame(np.stack(rows).astype(float), tested, colleges)
    return scores, gains.loc[tested], gains[splits == "train"].sum()


def metric_values(file, model):
    rows = pd.read_parquet(file).query(f"model == '{model}' and split == 'test'")
    return rows[rows.slice_column.isna()].set_index(["metric", "k"]).value


def nested(table):
    return {
        str(student): dict(zip(map(str, table.columns), row, strict=True))
        for student, row in zip(table.index, table.to_numpy().tolist(), strict=True)
    }


def coarse(matchrank, pipeline, scores, *flags):
    """Scores rounded into many ties, and what `evaluate` makes of them."""
    rounded = scores.round()
    files = [pipeline.with_name(name) for name in ("rounded.parquet", "metrics.parquet")]
    rounded.stack().rename("score").reset_index().to_parquet(files[0])
    matchrank("evaluate", pipeline, files[0], "--output", files[1], *flags)
    return rounded, metric_values(files[1], "rounded")


def test_trec_evals_conventions_give_its_figures(matchrank, pipeline):
    flag = "--set=evaluate.convention=trec_eval"
    matchrank("run", pipeline, flag)
    scores, gains, totals = matrices(pipeline.parent)
    own = pipeline.parent / "out/latest/metrics.parquet"
    measures = {f"{name}.5,10" for name in TREC_NAMES.values()} | {"recip_rank", "success.5,10"}
    evaluator = pytrec_eval.RelevanceEvaluator(nested(gains), measures)
    for ranking, ours in [
        (scores, metric_values(own, "matchrank")),
        (scores * 0 + totals, metric_values(own, "popularity")),
        coarse(matchrank, pipeline, scores, flag),
    ]:
        theirs = pd.DataFrame(evaluator.evaluate(nested(ranking))).T
        for k in (5, 10):
            expected = {x: theirs[f"{name}_{k}"].mean() for x, name in TREC_NAMES.items()}
            expected["hit_rate"] = theirs[f"success_{k}"].mean()
            # trec_eval's reciprocal rank has no cutoff.
            expected["mrr"] = theirs.recip_rank.where(theirs.recip_rank >= 1 / k, 0).mean()
            assert {x: ours[x, k] for x in expected} == pytest.approx(expected, abs=1e-6)


def test_tied_scores_give_scikit_learns_ndcg(matchrank, pipeline):
    matchrank("run", pipeline)
    scores, gains, totals = matrices(pipeline.parent)
    popular = metric_values(pipeline.parent / "out/latest/metrics.parquet", "popularity")
    for ranking, ours in [(scores * 0 + totals, popular), coarse(matchrank, pipeline, scores)]:
        for k in (5, 10):
            assert ours["ndcg", k] == pytest.approx(ndcg_score(gains, ranking, k=k), abs=1e-9)
