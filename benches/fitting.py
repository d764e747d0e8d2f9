"""Time to fit, and test NDCG@10, on real cohorts: matchrank beside its peers.

The time of matchrank is that of the stages up to `train`, in the median of five seeds, and its NDCG
is their mean. That of `--tune` covers every trial.

Each peer gets the college's id as a feature and a small grid of settings, chosen on the validation
students. Its time is that of the winning fit alone. The boosters also get distance and popularity.
The peers are LightFM 1.19 (WARP), LightGBM 4.7 (`lambdarank`) and XGBoost 3.2 (`rank:ndcg`).
"""

import math
import statistics
from pathlib import Path

import pandas as pd
import stated
from command import UP_TO_TRAIN, Done, median, run, winner_flags, write_pipeline
from results import Results
from yardstick import ask, fit_peer, roles

TARGETS = {"lithuania": 0.147, "lithuania-institutions": 0.668, "wpi": 0.515}
DEFAULT_TARGETS = {"lithuania": 0.146, "lithuania-institutions": 0.666, "wpi": 0.515}
PEERS = ("popularity", "lightfm", "lightgbm", "xgboost")
# On the validation students, Plackett-Luce wins, and is within 2% of its best in three epochs.
SETTINGS = {
    "default": (),
    "ranknet": ("--set=train.loss=ranknet",),
    "plackett-luce": ("--set=train.loss=plackett-luce",),
    "3 epochs of it": ("--set=train.loss=plackett-luce", "--set=train.epochs=3"),
    "--tune": ("--tune",),
}
# Hogwild differs from run to run, so each NDCG is a mean over seeds.
SEEDS = range(5)
# A run and the yardstick rate the same scores, so a wider gap between them is an error.
GAP = 0.001


def over_seeds(
    pipeline: Path, cohort: Path, yardstick: Path | None, flags: tuple[str, ...]
) -> tuple[float, float, Done]:
    """The mean NDCG@10 by the yardstick and by the runs themselves, and the median run.

    The last release is only timed, so its passes give no yardstick.
    """
    ndcgs, runs, latest = [], [], pipeline.parent / "out" / "latest"
    headline = "model == 'matchrank' and split == 'test' and metric == 'ndcg' and k == 10"
    for seed in SEEDS:
        runs.append(run(pipeline, f"--set=seed={seed}", *flags))
        own = pd.read_parquet(latest / "metrics.parquet").query(headline).value.iloc[0]
        judged = ask(yardstick, "judge.py", cohort, latest).ndcg if yardstick else math.nan
        ndcgs.append((judged, own))
    external, own = map(statistics.mean, zip(*ndcgs, strict=True))
    return external, own, median(runs)


def measure(results: Results, scratch: Path, cohorts: Path, yardstick: Path) -> None:
    judge = None if results.is_baseline else yardstick
    for name, target in TARGETS.items():
        pipeline = write_pipeline(scratch / "pipeline.toml", cohorts / name, roles(cohorts / name))
        ours = {x: over_seeds(pipeline, cohorts / name, judge, SETTINGS[x]) for x in SETTINGS}
        for setting, (ndcg, _, done) in ours.items():
            results.hold(stated.FITTING[name, setting], ndcg)
            results.add(
                f"fit {name}",
                f"matchrank, {setting}",
                done.stage_seconds(*UP_TO_TRAIN),
                done.peak_mib,
                f"{ndcg:.4f}",
            )
            results.add(f"whole run, {name}", f"matchrank, {setting}", done.seconds)
        if not results.is_first:
            continue
        peers = {peer: fit_peer(yardstick, cohorts / name, peer) for peer in PEERS}
        for peer, x in peers.items():
            results.show(
                f"fit {name}", peer, x.fit_seconds, x.peak_mib, f"{x.ndcg:.4f} ± {x.error}"
            )
        results.at_least(f"{name}: default NDCG@10", ours["default"][0], DEFAULT_TARGETS[name])
        behind = ours["--tune"][0] - ours["default"][0]
        results.at_most(f"{name}: the default's NDCG@10 behind the tuned", behind, 0.003)
        # A target below the untuned result would ask nothing of the tuning.
        least = max(target, ours["default"][0])
        results.at_least(f"{name}: tuned NDCG@10", ours["--tune"][0], least)
        if name != "lithuania":
            continue
        lightfm, lightgbm = peers["lightfm"].fit_seconds, peers["lightgbm"].fit_seconds
        ndcg, own, done = ours["default"]
        alone = median([run(pipeline, f"--set=seed={x}", *winner_flags(done)) for x in SEEDS])
        ratio = done.stage_seconds(*UP_TO_TRAIN) / alone.stage_seconds(*UP_TO_TRAIN)
        results.at_most("the default's fit over its winner's", ratio, 2.5)
        results.at_least("the default's NDCG@10, against LightGBM's", ndcg, peers["lightgbm"].ndcg)
        results.at_least(
            "LightGBM's fit over the default's", lightgbm / done.stage_seconds(*UP_TO_TRAIN), 40
        )
        results.at_most("its gap to the run's own figure", abs(ndcg - own), GAP)
        results.require(abs(ndcg - own) <= GAP, "the run's own NDCG@10 is not the yardstick's")
        results.at_least("LightFM's fit over a whole default run", lightfm / done.seconds, 3)
        results.at_least(
            "LightGBM's fit over a whole tuned run", lightgbm / ours["--tune"][2].seconds, 1
        )
        ndcg, _, done = ours["3 epochs of it"]
        results.at_least("NDCG@10 of 3 epochs, against LightGBM's", ndcg, peers["lightgbm"].ndcg)
        for peer, seconds, ratio in (("LightGBM", lightgbm, 80), ("LightFM", lightfm, 15)):
            results.at_least(
                f"{peer}'s fit over its stages up to train",
                seconds / done.stage_seconds(*UP_TO_TRAIN),
                ratio,
            )
