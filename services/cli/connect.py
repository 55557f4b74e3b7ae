"""Finds the console: from the environment, or else from the data folder of `lastgood up`."""

import getpass
import os
from urllib.parse import urlencode

from ..console.client import Client
from ..core.whereabouts import console_url
from ..runtime.data_dir import DataDir


def console(actor: str | None = None) -> Client:
    data = DataDir()
    token = os.environ.get("LASTGOOD_TOKEN") or data.read("token") or ""
    return Client(console_url(), token.strip(), actor_name(actor))


def query_of(**fields: object) -> str:
    given = {name: value for name, value in fields.items() if value is not None}
    return f"?{urlencode(given)}" if given else ""


def actor_name(given: str | None) -> str:
    try:
        return given or os.environ.get("LASTGOOD_ACTOR") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"
