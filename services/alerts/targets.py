"""Sends one alert to one address, in that address's format."""

import base64
import hashlib
import hmac
import html
import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import aiohttp

from ..core.errors import Unavailable
from ..core.model.alerts import Event, Kind
from ..core.model.base import origin_of
from ..core.model.policy import Policy
from ..core.upstream.credentials import secret_named, variable
from .alert import Alert

OWN_LABEL = "lastgood_event"
"""Marks our alerts in Alertmanager, so that one that comes back is no trigger."""
_LIFE_IN_ALERTMANAGER = timedelta(hours=1)
_CLOCK_SKEW = timedelta(minutes=1)


class Target(NamedTuple):
    to: Kind
    url: str
    credential: str | None

    @property
    def name(self) -> str:
        """A corrected address is a new target, and so gets what the wrong one missed."""
        return f"{self.to} at {self.url}" + (f" with {self.credential}" if self.credential else "")


class Request(NamedTuple):
    url: str
    body: str
    headers: dict[str, str] = {}


def targets_of(policy: Policy) -> dict[Target, set[Event]]:
    targets: dict[Target, set[Event]] = {}
    for destination in policy.alerts:
        for url in destination.urls:
            target = Target(destination.to, url, destination.credential)
            targets.setdefault(target, set()).update(destination.wanted)
    return targets


async def send(http: aiohttp.ClientSession, target: Target, alert: Alert) -> None:
    """Raises Unavailable in our own words, since an error or an answer may quote the secret."""
    secret = secret_named(target.credential, "the rollback service") if target.credential else ""
    try:
        url, body, headers = _FORMATS[target.to](target, secret, alert, datetime.now(UTC))
        headers = headers | {"Content-Type": "application/json"}
        async with http.post(url, data=body, headers=headers, allow_redirects=False) as response:
            status = response.status
    except TimeoutError:
        raise Unavailable("it did not answer in time") from None
    except aiohttp.ClientConnectorError as error:
        raise Unavailable(f"cannot connect: {error.os_error}") from None
    except aiohttp.ClientError as error:
        raise Unavailable(f"the call failed with {type(error).__name__}") from None
    except ValueError:
        raise Unavailable(f"{variable(target.credential)} is malformed") from None
    if not 200 <= status < 300:
        raise Unavailable(f"it answered {status}")


def _alertmanager(target: Target, token: str, alert: Alert, now: datetime) -> Request:
    labels = {
        "alertname": f"Lastgood{alert.event.title()}",
        OWN_LABEL: alert.event,
        "lastgood_id": alert.id,
        "severity": alert.severity,
        "service": alert.service,
        "release": alert.release,
        "owner": alert.owner,
    }
    # An end that lies in Alertmanager's future would lose to the later one that it holds.
    ends = alert.resolved_at - _CLOCK_SKEW if alert.resolved_at else now + _LIFE_IN_ALERTMANAGER
    body = {
        "labels": {name: value for name, value in labels.items() if value},
        "annotations": {"summary": alert.summary, "link": alert.link} | alert.facts,
        "startsAt": alert.at.isoformat(),
        "endsAt": max(ends, alert.at).isoformat(),
        "generatorURL": alert.link,
    }
    headers = {"Authorization": f"Bearer {token}"} if target.credential else {}
    return Request(f"{target.url.rstrip('/')}/api/v2/alerts", json.dumps([body]), headers)


def _pagerduty(target: Target, routing_key: str, alert: Alert, _: datetime) -> Request:
    body: dict[str, Any] = {
        "routing_key": routing_key,
        "dedup_key": f"lastgood-{alert.id}",
        "event_action": "resolve" if alert.resolved_at else "trigger",
    }
    if not alert.resolved_at:
        body["links"] = [{"href": alert.link, "text": f"{alert.service} in lastgood"}]
        body["payload"] = {
            "summary": alert.summary,
            "source": alert.service,
            "severity": alert.severity,
            "timestamp": alert.at.isoformat(),
            "class": alert.event,
            "custom_details": alert.facts,
        }
    return Request(f"{target.url.rstrip('/')}/v2/enqueue", json.dumps(body))


def _slack(target: Target, url: str, alert: Alert, _: datetime) -> Request:
    """Only our own link is markup. Slack makes no link, mention or emphasis of plain_text."""
    if origin_of(url) != origin_of(target.url):
        raise Unavailable(f"{variable(target.credential)} is not a URL at {target.url}")

    def escaped(text: str) -> str:
        return html.escape(text, quote=False)

    def plain(text: str) -> dict[str, Any]:
        fitting = escaped(text)[:3_000]
        return {"type": "section", "text": {"type": "plain_text", "text": fitting, "emoji": False}}

    facts = "\n".join(f"{name}: {value}" for name, value in alert.facts.items())
    link = {"type": "mrkdwn", "text": f"<{escaped(alert.link)}>", "verbatim": True}
    body = {
        # For notifications. Slack would make links here, so it holds none of the message.
        "text": f"{alert.service}: {alert.event}{' resolved' if alert.resolved_at else ''}",
        "blocks": [
            plain(alert.summary),
            *([] if alert.resolved_at else [plain(facts)]),
            {"type": "section", "text": link},
        ],
        "unfurl_links": False,
    }
    return Request(url, json.dumps(body))


def _webhook(target: Target, secret: str, alert: Alert, now: datetime) -> Request:
    """Signed as Standard Webhooks has it."""
    status = "resolved" if alert.resolved_at else "firing"
    body = json.dumps(
        {
            "type": f"{alert.event}.{status}",
            "timestamp": (alert.resolved_at or alert.at).isoformat(),
            "data": alert.model_dump(mode="json"),
        }
    )
    name, sent = f"{alert.id}-{status}", str(int(now.timestamp()))
    if len(key := base64.b64decode(secret.removeprefix("whsec_"), validate=True)) < 24:
        raise Unavailable(f"{variable(target.credential)} must hold 24 bytes or more")
    signature = base64.b64encode(hmac.digest(key, f"{name}.{sent}.{body}".encode(), hashlib.sha256))
    headers = {"Id": name, "Timestamp": sent, "Signature": f"v1,{signature.decode()}"}
    return Request(target.url, body, {f"Webhook-{part}": text for part, text in headers.items()})


_FORMATS: dict[Kind, Callable[[Target, str, Alert, datetime], Request]] = {
    "alertmanager": _alertmanager,
    "pagerduty": _pagerduty,
    "slack": _slack,
    "webhook": _webhook,
}
