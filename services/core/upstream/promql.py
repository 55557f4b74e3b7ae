"""An instant query of Prometheus's HTTP API."""

import base64
import os

import aiohttp
import msgspec

from ..errors import Unavailable
from ..model.monitors import QUERY_TIMEOUT, Monitor
from .credentials import secret_named

_MAX_BYTES = 1 << 20
_Sample = tuple[float, str]


class _Series(msgspec.Struct):
    value: _Sample


class _Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: msgspec.Raw


class _Reply(msgspec.Struct):
    data: _Data


class _Refusal(msgspec.Struct):
    error: str


async def values(session: aiohttp.ClientSession, monitor: Monitor, query: str) -> list[float]:
    """One for each series. Raises Unavailable, with a reason that holds no secret."""
    secret = secret_named(monitor.credential, "the canary service") if monitor.credential else ""
    # A bearer token never holds a colon, so a secret that does is USER:PASSWORD.
    encoded = base64.b64encode(os.fsencode(secret)).decode()
    authorization = f"Basic {encoded}" if ":" in secret else f"Bearer {secret}"
    try:
        async with session.post(
            f"{monitor.url}/api/v1/query",
            data={"query": query},
            headers={"Authorization": authorization} if secret else {},
            allow_redirects=False,  # The secret is for this origin alone.
            timeout=aiohttp.ClientTimeout(total=QUERY_TIMEOUT),
        ) as response:
            body = bytearray()
            while chunk := await response.content.readany():
                if len(body := body + chunk) > _MAX_BYTES:
                    raise Unavailable("the answer is over 1 MiB; aggregate the query")
    except TimeoutError:
        raise Unavailable(f"{monitor.url} gave no answer in {QUERY_TIMEOUT} s") from None
    except aiohttp.ClientConnectorError as error:
        raise Unavailable(f"{monitor.url} cannot be reached: {error.os_error}") from None
    except (aiohttp.ClientError, ValueError) as error:  # Its text may quote the request's headers.
        raise Unavailable(f"the query of {monitor.url} failed: {type(error).__name__}") from None
    try:
        if response.status in (400, 422):
            why = msgspec.json.decode(body, type=_Refusal).error
            if secret and (encoded in why or secret.rpartition(":")[2] in why):
                why = "(withheld, since it quotes the secret)"
            raise Unavailable(f"the query was refused: {why[:200]!r}")
        return _parse(response.status, body)
    except (ValueError, RecursionError):
        raise Unavailable(f"{monitor.url} answered {response.status}, with no result") from None


def _parse(status: int, body: bytearray) -> list[float]:
    if status != 200:
        raise ValueError(status)
    data = msgspec.json.decode(body, type=_Reply).data
    if data.result_type == "scalar":
        return [float(msgspec.json.decode(data.result, type=_Sample)[1])]
    if data.result_type == "vector":
        return [float(one.value[1]) for one in msgspec.json.decode(data.result, type=list[_Series])]
    raise Unavailable("the query must give a scalar or an instant vector")
