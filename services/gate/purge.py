"""Deletes all that the data folder holds of a user."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache

from ..core.errors import NotFound
from ..core.whereabouts import datasets_path, runs_path
from ..datasets.library import Library
from .runs import Runs


def purge(units: Collection[str]) -> int:
    """From every version of every dataset, and every run on one. Returns how many rows went.

    `units` needs the user's id as well as its pseudonyms, since an imported row may hold either.
    """
    if not datasets_path().is_dir():
        return 0
    library = Library(datasets_path())
    purged = library.purge(units)
    # By the tombstones and not by what has just gone, so that a repeat finishes one that failed.
    tombstones = cache(lambda digest: library.version(digest).purged)
    for run in Runs(runs_path()):
        with suppress(NotFound):  # Its dataset was deleted by hand, and with it the units.
            run.purge(tombstones(run.setup.dataset_digest))
    return len({row for rows in purged.values() for row in rows})
