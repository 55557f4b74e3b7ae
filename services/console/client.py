"""A client of the API. It needs only the standard library, so that commands start fast."""

import json
import urllib.request
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit

from ..core.errors import BadInput, Unavailable, from_status

_TIMEOUT = 30
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(repr=False)
    actor: str

    def get(self, *path: str, query: str = "") -> Any:
        return self._call(self._address(path) + query, None)

    def post(self, /, *path: str, **body: Any) -> Any:
        return self._call(self._address(path), json.dumps(body).encode())

    def _address(self, path: tuple[str, ...]) -> str:
        if not self.url.startswith(("http://", "https://")):
            raise BadInput(f"LASTGOOD_URL must start with http:// or https://, not {self.url!r}")
        return f"{self.url.rstrip('/')}/api/v1/{'/'.join(quote(part, safe='') for part in path)}"

    def _call(self, url: str, body: bytes | None) -> Any:
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        request.add_unredirected_header("X-Lastgood-Actor", quote(self.actor))
        # A proxy would be given the token, and could not reach this machine's console anyway.
        proxies: dict[str, str] | None = {} if urlsplit(url).hostname in _THIS_MACHINE else None
        opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))
        try:
            try:
                with opener.open(request, timeout=_TIMEOUT) as response:
                    return json.load(response)
            except HTTPError as error:
                with error:
                    raise from_status(error.code, json.load(error)["detail"]) from None
        except (OSError, HTTPException) as error:
            raise Unavailable(
                f"no answer from the console at {self.url} ({getattr(error, 'reason', error)}); "
                "start `lastgood up`, or set LASTGOOD_URL"
            ) from None
        except (ValueError, LookupError, TypeError):
            raise Unavailable(f"what answers at {self.url} is not lastgood's console") from None
