"""What `lastgood serve` reads from the environment."""

from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..core.bus.kafka.config import KafkaConfig
from ..core.bus.seal import Seal
from ..core.errors import BadInput


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LASTGOOD_",
        env_nested_delimiter="_",
        env_nested_max_split=1,
        env_ignore_empty=True,
        frozen=True,
    )

    redis_url: SecretStr | None = None
    token: SecretStr | None = None
    seal_key: SecretStr | None = None
    kafka: KafkaConfig | None = None

    @classmethod
    def read(cls) -> "Settings":
        try:
            return cls()
        except ValidationError as error:
            lines = [
                f"{'_'.join(map(str, ('lastgood', *item['loc']))).upper()}: "
                + item["msg"].removeprefix("Value error, ")
                for item in error.errors()
            ]
            raise BadInput("\n".join(lines)) from None

    def required(self, name: str) -> str:
        value: SecretStr | None = getattr(self, name)
        if value is None:
            raise BadInput(f"LASTGOOD_{name.upper()} is not set, and this service needs it")
        return value.get_secret_value().strip()

    def seal(self) -> Seal:
        return Seal(self.required("seal_key").split(","))
