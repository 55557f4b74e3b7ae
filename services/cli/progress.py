"""Shows how far a command has got: on a terminal, and to the console if that started it."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.files import jobs

Show = Callable[[str, int, int], None]
"""Takes the step, how much of it is done, and its total."""

_EVERY = 0.25


@contextmanager
def progress(*, logs_steps: bool = True) -> Iterator[Show]:
    """With no terminal, each new step is a line in the log."""
    file, last, due = os.environ.get(jobs.PROGRESS_VARIABLE), "", 0.0
    with _bar() as draw:

        def show(step: str, done: int, total: int) -> None:
            nonlocal last, due
            if draw:
                draw(step, done, total)
            elif logs_steps and step != last:
                print(step, file=sys.stderr, flush=True)
            if file and (step != last or done == total or time.monotonic() > due):
                jobs.write(Path(file), jobs.Progress(step, done, total))
                due = time.monotonic() + _EVERY
            last = step

        yield show


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """For work of one step."""
    with progress(logs_steps=False) as show:
        show(title, 0, 0)
        yield lambda done, total: show(title, done, total)


@contextmanager
def _bar() -> Iterator[Show | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def draw(step: str, done: int, total: int) -> None:
            if step != bar.tasks[0].description:
                bar.reset(task, description=step)
            bar.update(task, completed=done, total=total or None)

        yield draw
