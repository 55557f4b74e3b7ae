"""Where a policy sends its alerts."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from .base import BaseUrl, CredentialName, Frozen, origin_of

Kind = Literal["alertmanager", "pagerduty", "slack", "webhook"]
Event = Literal[
    "rollback", "waiting", "blind", "promotion", "unreachable", "refused", "unconfirmed"
]

_HOSTED: dict[Kind, str] = {
    "pagerduty": "https://events.pagerduty.com",
    "slack": "https://hooks.slack.com",
}
_SECRETS: dict[Kind, str] = {
    "pagerduty": "routing key",
    "slack": "webhook URL",
    "webhook": "signing secret",
}


def _with_its_slash(text: str, check: ValidatorFunctionWrapHandler) -> str:
    """Some receivers redirect without the last slash, and no redirect is followed."""
    check(text)
    return text


Urls = Annotated[
    tuple[Annotated[BaseUrl, WrapValidator(_with_its_slash)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(max_length=10),
]


class Destination(Frozen):
    to: Kind
    url: Urls = ()
    """Each gets every alert, and the credential goes to no other origin."""
    credential: CredentialName | None = None
    events: Annotated[tuple[Event, ...], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if not self.url and self.to not in _HOSTED:
            raise ValueError(f"{self.to} needs a `url`")
        if self.to == "slack" and any(url.rstrip("/").count("/") > 2 for url in self.url):
            raise ValueError(
                "Slack's webhook URL is a secret: put it in LASTGOOD_SECRET_SLACK, and write "
                "`credential: SLACK` in place of `url`"
            )
        if self.to == "webhook" and _HOSTED["slack"] + ":443" in map(origin_of, self.url):
            raise ValueError("for Slack, write `to: slack` and keep its URL out of the policy")
        is_key = self.to == "pagerduty" and re.fullmatch("[A-Z0-9]{32}", self.credential or "")
        if is_key or (not self.credential and self.to in _SECRETS):
            name = self.to.upper()
            raise ValueError(
                f"{self.to} needs the name of a credential: put the {_SECRETS[self.to]} in "
                f"LASTGOOD_SECRET_{name}, and write `credential: {name}`"
            )
        return self

    @property
    def urls(self) -> tuple[str, ...]:
        return self.url or (_HOSTED[self.to],)

    @property
    def wanted(self) -> tuple[Event, ...]:
        """By default all, except that good news pages nobody."""
        return self.events or tuple(
            event for event in get_args(Event) if (self.to, event) != ("pagerduty", "promotion")
        )
