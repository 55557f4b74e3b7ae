"""init: writes a policy and a manifest to start from."""

import json
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Literal, NamedTuple

from ..core.errors import BadInput, Refused
from ..runtime.data_dir import DataDir, new_client_key
from .options import Json
from .output import say

_JUDGING = "# How much worse"


_LABELS = {
    "verdicts": "{allowing: [allow], enforcing: [warn, block]}",
    "reading": "verdict: {path: $.verdict}",
}
_FOUR_VERDICTS = {
    "verdicts": "{allowing: [BYPASS, ENHANCE], enforcing: [HIJACK, KILL]}",
    "reading": """\
verdict:
  path: $.score
  thresholds: {ENHANCE: ">0.3", HIJACK: 0.7, KILL: 0.9}
  otherwise: BYPASS
risk:
  path: $.score
  thresholds: {MEDIUM: ">0.3", HIGH: 0.7, CRITICAL: 0.9}
  otherwise: LOW""",
}


class _Provider(NamedTuple):
    credential: str
    url: str
    routes: list[str]
    base_path: str
    """What its official client expects at the end of `base_url`."""


_OPENAI = _Provider(
    "OPENAI", "https://api.openai.com", ["POST /v1/chat/completions", "POST /v1/responses"], "/v1"
)
_ANTHROPIC = _Provider("ANTHROPIC", "https://api.anthropic.com", ["POST /v1/messages"], "")


def init(
    service: str = "chat",
    /,
    *,
    upstream: str | None = None,
    openai: bool = False,
    anthropic: bool = False,
    four_verdicts: bool = False,
    preset: Literal["high-traffic", "high-risk", "small-bot"] | None = None,
    as_json: Json = False,
) -> None:
    """Write a policy and a first manifest into a folder named after the service.

    Parameters
    ----------
    upstream
        The base URL of the release that serves today, without the endpoint's path.
        For an LLM, by default its provider's.
    openai
        For an application that calls OpenAI's API, or any server that speaks it.
    anthropic
        For an application that calls Anthropic's API.
    four_verdicts
        For a guardrail that answers with a score: BYPASS, ENHANCE, HIJACK and KILL.
    preset
        Take the limits and stages from a preset.
    """
    provider = _OPENAI if openai else _ANTHROPIC if anthropic else None
    if (openai and anthropic) or not (provider or upstream):
        raise BadInput("give --upstream URL, or one of --openai and --anthropic")
    if provider and four_verdicts:
        raise BadInput("--four-verdicts goes with --upstream alone")
    url, release = upstream or "", f"{service}-1"
    if provider:
        url = (url or provider.url).rstrip("/").removesuffix("/v1")
    _check(service, release, url)
    values = _values(service, release, url, provider)
    values |= _FOUR_VERDICTS if four_verdicts else _LABELS
    policy, manifest = (_template(kind, provider) for kind in ("policy", "manifest"))
    texts = {
        Path(service, "policy.yaml"): _with_preset(policy, preset) if preset else policy,
        Path(service, f"{release}.yaml"): manifest,
    }
    _write({path: Template(text).safe_substitute(values) for path, text in texts.items()})
    commands = f"  lastgood up {service}\n  lastgood adopt {service} {release}"
    if provider:
        DataDir().secret("client_keys", new_client_key)
        advice = _for_a_provider(service, provider, commands)
    else:
        advice = _for_a_guardrail(service, url, commands)
    written = list(map(str, texts))
    say({"message": f"wrote {' and '.join(written)}\n{advice}", "files": written}, as_json)


def _check(service: str, release: str, url: str) -> None:
    from pydantic import TypeAdapter, ValidationError

    from ..core.model.base import BaseUrl, Name

    try:
        TypeAdapter(tuple[Name, Name, BaseUrl]).validate_python((service, release, url))
    except ValidationError as error:
        raise BadInput(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _values(service: str, release: str, url: str, provider: _Provider | None) -> dict[str, str]:
    """Quoted, so that YAML takes a name such as 1.10 for text."""
    from ..core.model.base import origin_of

    values: dict[str, object] = {"service": service, "release": release, "upstream": url}
    if provider:
        values |= {"credential": provider.credential, "routes": provider.routes}
        values["origin"] = origin_of(url)
    quoted = {name: json.dumps(value) for name, value in values.items()}
    return quoted | {"limit": "max_tokens: 1024, " if provider is _ANTHROPIC else ""}


def _template(kind: str, provider: _Provider | None) -> str:
    name = f"llm-{kind}.yaml" if provider else f"{kind}.yaml"
    return (files(__package__) / "templates" / name).read_text()


def _with_preset(template: str, preset: str) -> str:
    """A template ends with its limits and stages, and a preset's follow its verdicts."""
    text = (files("lastgood.policies") / f"{preset}.yaml").read_text()
    summary, judging = text.partition("\n")[0], text.partition("\nverdicts:")[2].partition("\n")[2]
    if "\nblind_after:" in judging:
        template = re.sub(r"\nblind_after:.*", "", template)
    return f"{template.partition(_JUDGING)[0]}{summary}\n{judging}"


def _write(texts: dict[Path, str]) -> None:
    if existing := [path for path in texts if path.exists()]:
        raise Refused(f"{existing[0]} already exists; nothing was written")
    for path, text in texts.items():
        try:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        except OSError as error:
            raise BadInput(f"cannot write into {path.parent}: {error.strerror}") from None


def _for_a_guardrail(service: str, url: str, commands: str) -> str:
    return f"""\
Make these match your service first, since a manifest never changes once applied:
  routes    it will be called at POST {url.rstrip("/")}/v1/check
  unit      the header X-User-Id names the user
  verdicts  its labels, and the manifest's `verdict`, which finds one in an answer
Then run:
{commands}
Send your traffic to http://127.0.0.1:8080/{service}/"""


def _for_a_provider(service: str, provider: _Provider, commands: str) -> str:
    return f"""\
Edit them, then run:
  export LASTGOOD_SECRET_{provider.credential}=<the provider's key>
{commands}
Give your client the base URL http://127.0.0.1:8080/{service}{provider.base_path}
and, as its API key, the one in {DataDir().path / "client_keys"}"""
