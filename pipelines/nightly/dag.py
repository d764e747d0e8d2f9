"""An Airflow 3 DAG with a task for each stage of one matchrank run.

Every worker needs `matchrank` on its path, and the same pipeline file and output folder.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

try:
    from airflow.sdk.exceptions import AirflowException, AirflowFailException
except ImportError:
    # Airflow 3.0 and 3.1 keep them here, and later versions warn against this import.
    from airflow.exceptions import AirflowException, AirflowFailException

# A task runs in a temporary folder, so a relative path is taken from this file's.
PIPELINE = str(Path(__file__).parent / os.environ.get("MATCHRANK_PIPELINE", "pipeline.toml"))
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


class Stage(BashOperator):  # type: ignore[misc]
    """Is not tried again after bad input or the gate's refusal, which would only come again."""

    def execute(self, context: Any) -> Any:
        try:
            return super().execute(context)
        except AirflowException as cause:
            if str(cause).endswith(("exit code 2.", "exit code 3.")):
                raise AirflowFailException(str(cause)) from cause
            raise


def stage(name: str) -> Stage:
    # Through the environment, so that the shell never reads a path or an id as code.
    return Stage(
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
