"""An endpoint's URL and API key, with every secret kept out of messages, logs and results."""

import base64
import os
from urllib.parse import parse_qsl, unquote, urlsplit

from pixlm.errors import PixlmError

KEY_VARIABLE = "PIXLM_API_KEY"
_OPENAI = "https://api.openai.com"
# Shorter parts of a path are words such as `v1` and `openai`.
_SHORTEST_PATH_SECRET = 12


class Address:
    """An endpoint's URL. Any part but the host may hold a secret, so `shown` has only scheme and host."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except (ValueError, AttributeError):
            valid = False
        if not valid or not url.strip().isprintable() or " " in parts.netloc:
            raise PixlmError(
                "The endpoint is not an http or https URL. Give --endpoint one such as http://localhost:8000/v1."
            )
        self.shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
        self.base = self.shown + parts.path.rstrip("/").removesuffix("/chat/completions")
        self.query = dict(parse_qsl(parts.query))
        self.is_openai = self.shown == _OPENAI

        # OpenAI's key is often set for other programs, and no other host is to see it.
        variable = "OPENAI_API_KEY" if self.is_openai and not os.getenv(KEY_VARIABLE) else KEY_VARIABLE
        key = os.getenv(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise PixlmError(f"{variable} holds a character that no key has. Copy the key again.")
        self.authorization = f"Bearer {key}" if key else None
        self.key_source = f"the key in {variable}" if key else "a call without a key"
        secrets = [key, *self.query.values(), *(item.partition("=")[2] for item in parts.query.split("&"))]
        secrets += [part for part in parts.path.split("/") if len(part) >= _SHORTEST_PATH_SECRET]
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            self.authorization, self.key_source = f"Basic {token}", "the name and password in the URL"
            secrets += [token, password or user]
        self._secrets = sorted(secrets, key=len, reverse=True)

    def hide(self, text: str, shortest: int = 4) -> str:
        """Mask the secrets in a text, since servers and HTTP libraries echo what they were sent."""
        for secret in self._secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, "[hidden]")
        return text
