"""How to reach a Kafka cluster, in the terms of each client library."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    model_validator,
)

from .. import Topic

Mechanism = Annotated[
    Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(str.upper)
]


def _addresses(text: str) -> str:
    if not all(re.fullmatch(r"[^\s/]+:\d{1,5}", part.strip()) for part in text.split(",")):
        raise ValueError("must be host:port, or several with commas")
    return text


class KafkaConfig(BaseModel, frozen=True):
    brokers: Annotated[str, AfterValidator(_addresses)]
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")] = "lastgood."
    """Of topics and consumer groups."""
    create_topics: bool = True
    partitions: Annotated[int, Field(ge=1)] = 12
    replication: int = -1
    """-1 is the broker's default."""
    tls: bool = False
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    sasl_mechanism: Mechanism = "PLAIN"
    username: str | None = None
    password: SecretStr | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("give both a USERNAME and a PASSWORD, or neither")
        if self.username and self.sasl_mechanism == "PLAIN" and not self.uses_tls:
            raise ValueError("SASL PLAIN would send the password in the clear; set TLS=true")
        try:
            self.ssl_context()
        except ssl.SSLError as error:
            raise ValueError(f"the TLS files cannot be used: {error}") from None
        return self

    @property
    def servers(self) -> list[str]:
        return [address.strip() for address in self.brokers.split(",")]

    @property
    def uses_tls(self) -> bool:
        files: tuple[Path | None, ...] = self.ca_file, self.cert_file
        return self.tls or any(files)

    def name(self, topic: Topic) -> str:
        return f"{self.prefix}{topic}"

    def ssl_context(self) -> ssl.SSLContext | None:
        if not self.uses_tls:
            return None
        context = ssl.create_default_context(cafile=self.ca_file)
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file)
        return context

    def client_options(self) -> dict[str, Any]:
        """For kafka-python."""
        transport = "SSL" if self.uses_tls else "PLAINTEXT"
        options: dict[str, Any] = {
            "bootstrap_servers": self.servers,
            "client_id": "lastgood",
            "security_protocol": f"SASL_{transport}" if self.username else transport,
            "ssl_context": self.ssl_context(),
            "bootstrap_timeout_ms": 3_000,
            "request_timeout_ms": 5_000,
            "reconnect_backoff_max_ms": 1_000,
        }
        if self.username and self.password:
            options |= {
                "sasl_mechanism": self.sasl_mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password.get_secret_value(),
            }
        return options
