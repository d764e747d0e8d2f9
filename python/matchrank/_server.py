"""Answers requests from a published run, as `matchrank recommend` does."""

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import count
from ._progress import Call
from ._tables import Location, as_json, flattened, is_record, location


class Server:
    """Answers for one student at a time, from a run. Threads and forked processes can share it.

    With `mutual`, it ranks by what both sides want. With `follow`, `run` must be `OUTPUT/latest`,
    and each request is answered by the run that is published then.
    """

    def __init__(
        self, run: Location, top_k: int = 10, *, mutual: bool = False, follow: bool = False
    ) -> None:
        self._arguments = (location("run", run), count("top_k", top_k), bool(mutual), bool(follow))
        self._by_process: dict[int, _native.Server] = {}
        with Call(1) as worker:
            address = self._server(worker).address()
        if not follow:
            # A forked child or a pickled copy must serve this run, even if `latest` has moved on.
            self._arguments = (address, *self._arguments[1:])

    def _server(self, worker: _native.Worker) -> _native.Server:
        """This process's server. A forked child opens its own: the parent's may be locked."""
        if os.getpid() not in self._by_process:
            self._by_process[os.getpid()] = _native.Server(worker, *self._arguments)
        return self._by_process[os.getpid()]

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Takes the keys of a line to `matchrank recommend`, such as `profile` or `student_id`.

        The answer holds `recommendations` and `run_id`. A bad request raises nothing: it gets
        `error` in place of `recommendations`.
        """
        if is_record(request) and is_record(profile := request.get("profile")):
            request = {**request, "profile": flattened(profile)}
        line = as_json("request", request)
        with Call(1) as worker:
            return dict(json.loads(self._server(worker).answer(worker, line)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_by_process": {}}
