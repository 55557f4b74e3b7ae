"""Finds secrets and personal data in text, or removes them. Matching takes linear time."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, Literal

from ..model.base import compile_pattern

Kind = Literal["key", "secret", "email", "card", "phone"]
"""A key has a form that is hardly ever anything else. A secret only looks like one."""

_SECRETS = (
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)",
    r"\b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[abprs]|hf|npm)[-_][\w-]{10,}",
    r"\b(AKIA|ASIA)[0-9A-Z]{16}\b|\bAIza[\w-]{30,}",
    r"\beyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*",
    r"(?i)\b(bearer|basic) +[\w.~+/=-]{12,}",
    r"""(?i)(passw(or)?d|passwort|secret|token|api[ _-]?key)\w*["']? *(=|:| is ) *("[^"]*"|\S+)""",
    r"://[^\s/:@]+:[^\s/@]+@",
)
_KEY = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----|\b(AKIA|ASIA)[0-9A-Z]{16}\b|\bAIza[\w-]{30,}"
    r"|\b(sk|rk|gh[pousr]|github_pat|glpat|xox[abprs]|hf|npm)[-_][\w-]*[A-Za-z0-9]{16}"
    r"|\beyJ[\w-]{5,}\.[\w-]{5,}\.|://[^\s/:@]+:[^\s/@]+@"
)
"""The part of the secrets that is sure enough to refuse a dataset for."""
_EMAIL = r"[\p{L}\p{N}._%+'-]+@[\p{L}\p{N}-]+(\.[\p{L}\p{N}-]+)+"
_NUMBER = r"\+?\(?\p{Nd}([\p{Zs}\p{Pd}.()/]{0,3}\p{Nd}){6,}"
"""Seven digits or more, however grouped."""
_DATE = compile_pattern(r"\d{4}-\d\d-\d\d( \d\d)?|\d\d?[./]\d\d?[./]\d{4}|0\.\d+")
_OPAQUE = r"[A-Za-z0-9+_-]{32,}"


def _number(match: Any) -> str:
    text: str = match.group()
    if _DATE.fullmatch(text):
        return text
    return "[card]" if sum(map(str.isdigit, text)) >= 13 and text[0] != "+" else "[phone]"


def _opaque(match: Any) -> str:
    text: str = match.group()
    return "[secret]" if any(map(str.isdigit, text)) else text


def _always(label: str) -> Callable[[Any], str]:
    return lambda _: label


class Redactor:
    def __init__(self, own_patterns: Iterable[str] = ()) -> None:
        rules = [
            *((pattern, _always("[redacted]")) for pattern in own_patterns),
            *((pattern, _always("[secret]")) for pattern in _SECRETS),
            (_EMAIL, _always("[email]")),
            (_OPAQUE, _opaque),
            (_NUMBER, _number),
        ]
        self._rules = [(compile_pattern(pattern), replace) for pattern, replace in rules]

    def redact(self, text: str) -> str:
        for pattern, replace in self._rules:
            text = pattern.sub(replace, text)
        return text

    def redact_json(self, value: Any, key: str = "") -> Any:
        """The same shape. Each value is read with its key, which may be what marks it a secret."""
        if isinstance(value, dict):
            return {self.redact(k): self.redact_json(item, k) for k, item in value.items()}
        if isinstance(value, list):
            return [self.redact_json(item, key) for item in value]
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):  # An escape would hide an address.
                return json.dumps(self.redact_json(json.loads(value), key), ensure_ascii=False)
        if not (isinstance(value, str) or type(value) is int):
            return value
        label, text = f"{self.redact(key)}: ", str(value)
        if not (cleaned := self.redact(label + text)).startswith(label):
            # A limit such as max_tokens is no secret, whatever its name.
            return "[secret]" if isinstance(value, str) or len(text) > 6 else value
        return value if cleaned == label + text else cleaned.removeprefix(label)


def kinds_in(text: str) -> set[Kind]:
    """What redacting would remove. Most texts hold nothing, which one search shows."""
    anything, key, redactor = _finders()
    if not anything.search(text.encode()):
        return set()
    found: set[Kind] = {"key"} if key.search(text) else set()
    redacted = redactor.redact(text)
    labels: tuple[Kind, ...] = ("email", "card", "phone", *(() if found else ("secret",)))
    return found | {k for k in labels if redacted.count(f"[{k}]") > text.count(f"[{k}]")}


@cache
def _finders() -> tuple[Any, Any, Redactor]:
    anything = "|".join(f"(?:{pattern})" for pattern in (*_SECRETS, _EMAIL, _OPAQUE, _NUMBER))
    return compile_pattern(anything), compile_pattern(_KEY), Redactor()
