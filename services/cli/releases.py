"""releases and diff."""

from ..core.errors import BadInput
from .connect import console, query_of
from .options import Json
from .output import print_json


def releases(
    service: str,
    /,
    *,
    rollouts: bool = False,
    limit: int | None = None,
    before: str | None = None,
    as_json: Json = False,
) -> None:
    """List a service's versions, each with its origin, accuracy and fate.

    Parameters
    ----------
    rollouts
        List its rollouts instead, newest first.
    limit
        How many rollouts to list; by default 50.
    before
        List the rollouts that came before the one with this id.
    """
    page = query_of(limit=limit, before=before)
    if page and not rollouts:
        raise BadInput("--limit and --before go with --rollouts")
    reply = console().get("services", service, "rollouts" if rollouts else "releases", query=page)
    if as_json:
        print_json(reply)
        return
    from . import releases_views as views
    from .tables import terminal

    terminal().print(views.rollouts(service, reply) if rollouts else views.versions(reply))


def diff(service: str, a: str, b: str | None = None, /, *, as_json: Json = False) -> None:
    """Show what changed from release A to release B: the manifest's fields, and its files.

    With only A, show what A changes in the release that it was derived from, or else in the
    stable one.
    """
    query = query_of(against=a if b else None)
    reply = console().get("services", service, "releases", b or a, "diff", query=query)
    if as_json:
        print_json(reply)
        return
    from . import releases_views as views
    from .tables import terminal

    terminal().print(views.diff(reply), soft_wrap=True)
