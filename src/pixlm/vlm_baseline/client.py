"""Chat calls through the official OpenAI client, which does the retrying and honours Retry-After."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from pixlm.errors import PixlmError, explain
from pixlm.render.pictures import data_uri
from pixlm.text.paths import some
from pixlm.vlm_baseline.address import KEY_VARIABLE, Address

# The task that the prompt asks for.
VLM_TASK = "transliteration"
PROMPT = (
    "Read the text in this image and write it in Latin letters. Transliterate it; do not translate it. "
    "Reply with the transliteration alone, on one line. If the image shows no text, reply with nothing."
)
Message = dict[str, Any]
# The number of "requests" made, with either an "error" or the "reply", "finish_reason" and "tokens".
Outcome = dict[str, Any]

# The settings that do not change a reply.
SCHEDULING = {"concurrency", "retries", "timeout"}

_CONTACT_SECONDS = 10
_LONGEST_ERROR = 300
# A placeholder key such as `none` may be a word of a reply.
_SHORTEST_SECRET_IN_REPLY = 12
# The client adds headers from OPENAI_* variables, which are meant for OpenAI alone.
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_URL_LOGGERS = ("httpx", "httpx2", "openai._base_client")


class CallSettings(BaseModel, frozen=True, allow_inf_nan=False):
    """Which model is called, how it samples, and how calls are scheduled."""

    model: str = Field(min_length=1)
    temperature: float = Field(ge=0)
    max_tokens: int = Field(ge=1)
    concurrency: int = Field(ge=1, le=1000)
    retries: int = Field(ge=0)
    timeout: float = Field(gt=0)


def call_settings(arguments: Mapping[str, Any]) -> CallSettings:
    """Pick the call settings out of the arguments of `pixlm.vlm`, and validate them."""
    try:
        return CallSettings(**arguments)
    except ValidationError as error:
        raise PixlmError(explain(error)) from None


def question(prompt: str, png: bytes) -> Message:
    image = {"type": "image_url", "image_url": {"url": data_uri(png)}}
    return {"role": "user", "content": [{"type": "text", "text": prompt}, image]}


def answer(text: str) -> Message:
    return {"role": "assistant", "content": text}


class Client:
    """One model at one address. Threads may share it."""

    def __init__(self, address: Address, settings: CallSettings) -> None:
        try:
            import openai
        except ImportError:
            raise PixlmError("This needs the OpenAI client. Run: pip install 'pixlm[vlm]'") from None
        self.address, self.settings = address, settings
        self._openai, self._thread = openai, threading.local()
        # Some servers ignore the newer name and generate without end; others refuse the older one.
        self._limit_name = "max_tokens"
        self._served: list[str] = []

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Open the connection. Fail at once if no server answers, without waiting for the retries."""
        http = self._openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [self._sign]})
        loggers = [logging.getLogger(name) for name in _URL_LOGGERS]
        for logger in loggers:
            logger.addFilter(self._hide_in_log)
        try:
            self._client = self._openai.OpenAI(
                base_url=self.address.base,
                api_key="replaced in _sign",
                default_query=self.address.query,
                max_retries=self.settings.retries,
                timeout=self._openai.Timeout(self.settings.timeout, connect=_CONTACT_SECONDS),
                http_client=http,
            )
            self._served = self._list_models()
            yield
        finally:
            http.close()
            for logger in loggers:
                logger.removeFilter(self._hide_in_log)

    def _sign(self, request: Any) -> None:
        self._thread.requests = getattr(self._thread, "requests", 0) + 1
        if not self.address.is_openai:
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
        request.headers.pop("authorization", None)
        if self.address.authorization:
            request.headers["authorization"] = self.address.authorization

    def _hide_in_log(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.address.hide(record.getMessage()), ()
        return True

    def _list_models(self) -> list[str]:
        try:
            listed = self._client.with_options(max_retries=0, timeout=_CONTACT_SECONDS).models.list()
            return [str(model.id) for model in listed.data]
        except self._openai.APIConnectionError as error:
            raise PixlmError(
                f"Nothing answers at {self.address.shown} ({self._describe(error)}). "
                "Start the server, or correct --endpoint."
            ) from None
        # Any answer shows that a server is there, and not all of them list their models.
        except (self._openai.APIError, AttributeError, TypeError, ValueError):
            return []

    def ask(self, messages: Sequence[Message]) -> Outcome:
        """One call with its retries. An error that every other call would also hit raises PixlmError."""
        self._thread.requests = 0
        try:
            outcome = self._read(self._complete(messages))
        except self._openai.APIError as error:
            if reason := self._fatal_reason(error):
                raise PixlmError(reason) from None
            outcome = {"error": self._describe(error)}
        except (AttributeError, LookupError, TypeError, ValueError):
            outcome = {"error": "the answer is not a chat completion"}
        return outcome | {"requests": self._thread.requests}

    def _complete(self, messages: Sequence[Message]) -> Any:
        limit_name, settings = self._limit_name, self.settings
        request: dict[str, Any] = {"messages": messages, limit_name: settings.max_tokens}
        try:
            return self._client.chat.completions.create(
                model=settings.model, temperature=settings.temperature, **request
            )
        except self._openai.BadRequestError as error:
            if limit_name != "max_tokens" or "max_completion_tokens" not in error.message:
                raise
        self._limit_name = "max_completion_tokens"
        return self._complete(messages)

    def _read(self, completion: Any) -> Outcome:
        choice = completion.choices[0]
        text = choice.message.content or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        counts = {name: getattr(completion.usage, f"{name}_tokens", 0) for name in ("prompt", "completion")}
        return {
            "reply": self.address.hide(text, _SHORTEST_SECRET_IN_REPLY),
            "finish_reason": choice.finish_reason,
            "tokens": {name: int(count or 0) for name, count in counts.items()},
        }

    def _describe(self, error: Any) -> str:
        if isinstance(error, self._openai.APIStatusError):
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            text = f"HTTP {error.status_code}: {said or error.response.reason_phrase}"
        else:
            text = str(error.__cause__ or "") or error.message
        printable = "".join(char if char.isprintable() else " " for char in self.address.hide(text))
        return " ".join(printable.split())[:_LONGEST_ERROR]

    def _fatal_reason(self, error: Any) -> str | None:
        status, where, model = getattr(error, "status_code", 0), self.address.shown, self.settings.model
        if status == 401:
            # The server's own words are left out, since some quote a part of the key.
            return f"{where} refused {self.address.key_source} (HTTP 401). Set {KEY_VARIABLE} to its key."
        if status == 404 and self._served and model not in self._served and model in error.message:
            return self.address.hide(
                f"{where} has no model {model!r}. Name one of: {some(self._served, 10)}."
            )
        if status in (404, 405) or 300 <= status < 400:
            return (
                f"{where} does not serve {model!r} at that path ({self._describe(error)}). Check the "
                "model's name, and --endpoint, which usually ends in /v1. Redirects are not followed."
            )
        if status == 402 or error.code == "insufficient_quota":
            return (
                f"The account at {where} is out of credit ({self._describe(error)}). Add some, and run again."
            )
        return None
