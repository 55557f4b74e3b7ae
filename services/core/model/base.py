"""The strict base model, and the field types that files share."""

import re
from functools import lru_cache
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import jsonpath_rfc9535
import jsonschema_rs
import re2
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}
_DURATION_PART = r"(\d+(?:\.\d+)?) *(ms|min|s|m|h|d) *"
_YEAR = 365 * 86_400


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError(
            f"{text!r} is not a name: use up to 100 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit"
        )
    return text


def _label(text: str) -> str:
    if not (0 < len(text) <= 100 and text.isprintable()):
        raise ValueError(f"{text!r} must be 1 to 100 printable characters")
    return text


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text != "0" and not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(f"{value!r} is not a duration: write it with a unit, like 30s, 10m or 1h")
    return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, text))


def _share(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? *%", value):
        return float(value.rstrip("% ")) / 100
    return value


def _base_url(text: str) -> str:
    url = urlsplit(text)
    if url.username or url.password:
        raise ValueError("a URL must not hold a user or password")
    is_one_word = text.isprintable() and " " not in text
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not is_one_word:
        raise ValueError(f"{text!r} is not a URL like http://127.0.0.1:9000")
    if "?" in text or "#" in text:
        raise ValueError("a base URL must not hold a query or fragment")
    return text.rstrip("/")


def _json_path(text: str) -> str:
    try:
        jsonpath_rfc9535.compile(text)
    except (jsonpath_rfc9535.JSONPathError, OverflowError, RecursionError) as error:
        raise ValueError(f"{text!r} is not a JSONPath like $.verdict: {error}") from None
    return text


def compile_pattern(text: str) -> Any:
    """An RE2 pattern: matching takes linear time, whatever a user or a model writes."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        raise ValueError(f"{text!r} is not an RE2 pattern: {error.args[0].decode()}") from None


def compile_schema(schema: Any, *, linear_time: bool = True) -> Any:
    """A JSON Schema 2020-12 validator that fetches nothing."""
    engine = jsonschema_rs.RegexOptions() if linear_time else None
    try:
        return jsonschema_rs.Draft202012Validator(schema, offline=True, pattern_options=engine)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a usable JSON Schema: {str(error).splitlines()[0]}") from None


def _route(text: str) -> str:
    match = re.fullmatch(r"(GET|POST|PUT|PATCH|DELETE) +(/[^\s?]*)", text.strip(), re.I)
    if not match:
        raise ValueError(f"{text!r} is not a route like 'POST /v1/check'")
    return f"{match[1].upper()} {match[2]}"


def _pattern(text: str) -> str:
    compile_pattern(text)
    return text


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,60}", text):
        raise ValueError("give a name such as OPENAI, and put the secret in LASTGOOD_SECRET_OPENAI")
    return text.upper()


@lru_cache(maxsize=1024)
def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or {'http': 80}.get(parts.scheme, 443)}"


CredentialName = Annotated[str, AfterValidator(_variable)]
Name = Annotated[str, AfterValidator(_name)]
Label = Annotated[str, AfterValidator(_label)]
Seconds = Annotated[float, Field(ge=0, le=_YEAR), BeforeValidator(_seconds)]
Share = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_share)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
"""A share that may also be none or all."""
Percent = Annotated[
    float,
    Field(ge=0.01, le=100),
    BeforeValidator(lambda value: value.rstrip("% ") if isinstance(value, str) else value),
]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
JsonPath = Annotated[str, AfterValidator(_json_path)]
Route = Annotated[str, AfterValidator(_route)]
Pattern = Annotated[str, AfterValidator(_pattern)]
FormatVersion = Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)]
