"""Real models, by name. The libraries behind them load only when one is first used."""

import asyncio
import os
from typing import TYPE_CHECKING

from handrail.agent.model import ModelError, Reply, Request, Stream
from handrail.core.offload import call_users_function
from handrail.core.settings import AgentSettings
from handrail.core.wording import how_to_install

if TYPE_CHECKING:
    from handrail.agent.pydantic_model import ProviderConnection

KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
}
NO_KEY = "none"
"""The clients insist on a key, and local servers ignore it."""


class ProviderModel:
    """`anthropic:NAME`, `openai:NAME`, any other name that pydantic-ai knows, or a name at `base_url`."""

    def __init__(self, name: str, settings: AgentSettings) -> None:
        self.name = name
        self.base_url = settings.base_url
        self.api_key_env = settings.api_key_env
        self._connection: ProviderConnection | None = None
        self._connecting = asyncio.Lock()

    @property
    def context_tokens(self) -> int | None:
        return self._connection.context_tokens if self._connection else None

    async def reply(self, request: Request, stream: Stream) -> Reply:
        return await (await self.connect()).reply(request, stream)

    async def connect(self) -> "ProviderConnection":
        """Raises `ModelError` for a missing extra or key. It sends nothing."""
        async with self._connecting:
            if not self._connection:
                self._connection = await call_users_function(self._load)
            return self._connection

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()
            self._connection = None

    def _load(self) -> "ProviderConnection":
        provider, name = self._split_name()
        key = self._key(provider)
        os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
        try:
            from handrail.agent.pydantic_model import ProviderConnection

            return ProviderConnection(provider, name, self.base_url, key)
        except ImportError as error:
            other = f'Run: pip install "pydantic-ai-slim[{provider}]"'
            remedy = how_to_install("models") if provider in KEY_VARIABLES else other
            raise ModelError(f"{self.name} needs a package that is missing. {remedy}") from error

    def _split_name(self) -> tuple[str, str]:
        if self.base_url:
            return "openai", self.name.removeprefix("openai:")  # Ollama's names have a colon of their own.
        provider, _, name = self.name.partition(":")
        if not provider or not name:
            raise ModelError(
                f"`{self.name}` is not a provider and a model. Write anthropic:NAME or openai:NAME, "
                "or give --base-url for a local server."
            )
        return provider, name

    def _key(self, provider: str) -> str | None:
        """A provider's key goes to another address only if the user names its variable."""
        variable = self.api_key_env or (None if self.base_url else KEY_VARIABLES.get(provider))
        if variable is None:
            return NO_KEY if self.base_url else None
        key = os.environ.get(variable, "").strip()
        if not key:
            raise ModelError(f"{self.name} needs a key. Set the environment variable {variable}.")
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{variable} holds characters that no key has. Copy the key again.")
        return key
