"""An Airflow 3 DAG with a task for each stage of one matchrank run.

Every worker needs `matchrank` on its path, and the same pipeline file and output folder.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

PIPELINE = os.environ.get("MATCHRANK_PIPELINE", str(Path(__file__).with_name("pipeline.toml")))
# A stage that the pipeline file does not ask for does nothing.
STAGES = (
    "ingest",
    "pairs",
    "train",
    "factorize",
    "score",
    "mutual",
    "evaluate",
    "demand",
    "assign",
    "simulate",
    "report",
    "publish",
)
# The id becomes a folder's name, and Spark cannot read a path with a colon in it.
RUN_ID = "{{ run_id | replace(':', '') | replace('~', '-') }}"


def stage(name: str) -> BashOperator:
    # Through the environment, so that the shell never reads a path or an id as code.
    return BashOperator(
        task_id=name,
        bash_command='exec matchrank run "$PIPELINE" --run-id "$RUN_ID" --until "$STAGE"',
        env={"PIPELINE": PIPELINE, "RUN_ID": RUN_ID, "STAGE": name},
        append_env=True,
        do_xcom_push=False,
    )


with DAG(
    dag_id="matchrank",
    schedule="0 3 * * *",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=10)},
):
    chain(*map(stage, STAGES))
