"""The assignment equals that of the package `matching`, on the sample and on a real cohort."""

import pandas as pd
import pytest
from matching_peer import orders, published, solve


@pytest.mark.parametrize("name", ["sample", "wpi"])
def test_the_assignment_is_that_of_matching(matchrank, sample, use_cohort, name):
    if name == "wpi":
        use_cohort("wpi")
        priorities = pd.read_parquet(sample.with_name("priorities.parquet"))
    else:
        # Ties on both sides, and applicants whom a college has not ranked.
        lists = pd.read_parquet(sample.with_name("preferences.parquet"))
        lists.assign(rank=lists["rank"] // 2).to_parquet(sample.with_name("preferences.parquet"))
        priorities = lists.drop(columns="rank").assign(score=lists.index % 7).iloc[::2]
        priorities.to_parquet(sample.with_name("priorities.parquet"))
    matchrank("run", sample, "--set=assign.priorities=priorities.parquet")
    run, colleges = (
        sample.parent / "out/latest",
        pd.read_parquet(sample.with_name("colleges.parquet")),
    )
    assert published(run) == solve(orders(run, priorities), colleges) != {}
