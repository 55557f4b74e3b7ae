"""init: writes a policy and a manifest to start from."""

import json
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
    if provider:
        upstream = (upstream or provider.url).rstrip("/").removesuffix("/v1")

    from pydantic import TypeAdapter, ValidationError

    from ..core.model.base import BaseUrl, Name, origin_of

    release = f"{service}-1"
    try:
        TypeAdapter(tuple[Name, Name, BaseUrl]).validate_python((service, release, upstream))
    except ValidationError as error:
        raise BadInput(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    folder = Path(service)
    targets = {"policy.yaml": folder / "policy.yaml", "manifest.yaml": folder / f"{release}.yaml"}
    if existing := [str(path) for path in targets.values() if path.exists()]:
        raise Refused(f"{existing[0]} already exists; nothing was written")
    values: dict[str, object] = {"service": service, "release": release, "upstream": upstream}
    if provider and upstream:
        values |= {
            "credential": provider.credential,
            "routes": provider.routes,
            "origin": origin_of(upstream),
        }
    quoted = {name: json.dumps(value) for name, value in values.items()}
    quoted |= _FOUR_VERDICTS if four_verdicts else _LABELS
    quoted["limit"] = "max_tokens: 1024, " * anthropic
    try:
        folder.mkdir(exist_ok=True)
        for template, path in targets.items():
            text = (
                files(__package__) / "templates" / f"{'llm-' * bool(provider)}{template}"
            ).read_text()
            if preset and template == "policy.yaml":
                text = _with_preset(text, preset)
            path.write_text(Template(text).safe_substitute(quoted))
    except OSError as error:
        raise BadInput(f"cannot write into {folder}: {error.strerror}") from None
    written = [str(path) for path in targets.values()]
    steps = [f"lastgood up {folder}", f"lastgood adopt {service} {release}"]
    closing = [f"Send your traffic to http://127.0.0.1:8080/{service}/"]
    guesses = [
        "Make these match your service first, since a manifest never changes once applied:",
        f"  routes    it will be called at POST {(upstream or '').rstrip('/')}/v1/check",
        "  unit      the header X-User-Id names the user",
        "  verdicts  its labels, and the manifest's `verdict`, which finds one in an answer",
        "Then run:",
    ]
    if provider:
        data = DataDir()
        data.secret("client_keys", new_client_key)
        steps.insert(0, f"export LASTGOOD_SECRET_{provider.credential}=<the provider's key>")
        closing = [
            f"Give your client the base URL http://127.0.0.1:8080/{service}{provider.base_path}",
            f"and, as its API key, the one in {data.path / 'client_keys'}",
        ]
    editing = ["Edit them, then run:"] if provider else guesses
    lines = [f"wrote {' and '.join(written)}", *editing, *(f"  {step}" for step in steps)]
    say({"message": "\n".join(lines + closing), "files": written}, as_json)


def _with_preset(template: str, preset: str) -> str:
    """A template ends with its limits and stages, and a preset's follow its verdicts."""
    text = (files("lastgood.policies") / f"{preset}.yaml").read_text()
    summary, judging = text.partition("\n")[0], text.partition("\nverdicts:")[2].partition("\n")[2]
    return f"{template.partition(_JUDGING)[0]}{summary}\n{judging}"
