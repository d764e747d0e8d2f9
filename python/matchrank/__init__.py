"""Learns from profiles and ranked choices how every student would rank every college.

A table is a pandas, polars or pyarrow frame, a DuckDB relation, anything else that speaks Arrow's
stream protocol, or a path. Results are of the kind of frame that went in, and else pyarrow tables.

    model = matchrank.fit(students, colleges, preferences)
    model.recommend(students, top_k=5)
"""

from ._errors import ConflictError, DataWarning, Error, GateError, InputError, MachineError
from ._fitting import evaluate, fit, load
from ._model import Model
from ._native import __version__
from ._results import Results, Simulation
from ._runs import Run, run
from ._seats import assign
from ._server import Server

__all__ = [
    "ConflictError",
    "DataWarning",
    "Error",
    "GateError",
    "InputError",
    "MachineError",
    "Model",
    "Results",
    "Run",
    "Server",
    "Simulation",
    "__version__",
    "assign",
    "evaluate",
    "fit",
    "load",
    "run",
]

# Tracebacks and pickles then name the package, whichever file a class lives in.
for _item in map(globals().get, __all__):
    if isinstance(_item, type):
        _item.__module__ = __name__
