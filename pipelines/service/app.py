"""A web service that recommends from whichever run is published.

    MATCHRANK_RUN=out/sample/latest uvicorn --app-dir pipelines/service app:app

It has no login, and a `student_id` gives that student's recommendations, so keep it behind your
application.
"""

import os
from typing import Any

from fastapi import FastAPI
from fastapi.responses import JSONResponse

import matchrank

server = matchrank.Server(
    os.environ["MATCHRANK_RUN"], follow=True, mutual=os.environ.get("MATCHRANK_MUTUAL") == "1"
)
app = FastAPI(title="matchrank", docs_url=None, redoc_url=None)


# Not `async`, so that FastAPI runs it on a thread, where it can wait while a new run is read.
@app.post("/recommend")
def recommend(request: dict[str, Any]) -> JSONResponse:
    """Takes and gives what a line of `matchrank recommend` does."""
    try:
        answer = server.answer(request)
    except matchrank.InputError as error:
        answer = {"error": str(error)}
    return JSONResponse(answer, 400 if "error" in answer else 200)
