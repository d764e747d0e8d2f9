"""Shows the progress of a call, and gives its warnings as Python's."""

import shutil
import sys
import warnings
from pathlib import Path
from types import TracebackType
from typing import Any

from . import _native
from ._errors import DataWarning, count

MAX_THREADS = 4096
# A call that ends sooner shows no bar.
DELAY_SECONDS = 0.5


def warn(message: str) -> None:
    """Gives a warning that points at the caller's line, outside this package."""
    level, frame, here = 1, sys._getframe(), str(Path(__file__).parent)
    while frame.f_back and frame.f_code.co_filename.startswith(here):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


class Call:
    """Makes a worker and listens to it. By default, progress shows in a terminal or a notebook."""

    def __init__(self, threads: int | None = None, progress: bool | None = False) -> None:
        self.threads = 0 if threads is None else count("threads", threads, MAX_THREADS)
        self.warnings: list[str] = []
        self.bar: Any = None
        # Jupyter shows standard error in red, so a notebook gets standard output.
        in_notebook = "ipykernel" in sys.modules
        self.stream = sys.stdout if in_notebook else sys.stderr
        is_seen = progress is None and (in_notebook or (self.stream and self.stream.isatty()))
        self.is_shown = bool(progress or is_seen)
        self.delay = 0 if progress else DELAY_SECONDS

    def __enter__(self) -> _native.Worker:
        return _native.Worker(self.threads, self)

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        if self.bar is not None:
            self.bar.close()
        for message in self.warnings:
            warn(message)

    def started(self, stage: str) -> None:
        if not self.is_shown:
            return
        from tqdm import tqdm

        if self.bar is None:
            # tqdm alone would draw nothing on a terminal that gives no size.
            columns, lines = shutil.get_terminal_size()
            self.bar = tqdm(
                desc=stage,
                file=self.stream,
                leave=False,
                delay=self.delay,
                miniters=0,
                ncols=columns - 1,
                nrows=lines,
                bar_format="{desc:9} {bar:24} {elapsed}{postfix}",
            )
        self.bar.desc, self.bar.n, self.bar.total, self.bar.postfix = stage, 0, 1, None
        self.bar.update(0)

    def advanced(self, total: int) -> None:
        if self.bar is not None:
            self.bar.total = max(total, self.bar.n + 1)
            self.bar.update()

    def noted(self, note: str) -> None:
        if self.bar is not None:
            self.bar.postfix = note
            self.bar.update(0)

    def warned(self, message: str) -> None:
        self.warnings.append(message)
