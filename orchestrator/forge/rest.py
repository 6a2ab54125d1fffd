"""Requests to a forge's API: typed replies, pages, and what each failure means."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import requests
from pydantic import BaseModel, TypeAdapter, ValidationError, model_validator
from requests.utils import parse_header_links

from orchestrator.config.forge import ForgeSettings
from orchestrator.forge.protocol import ForgeError
from orchestrator.text import one_line

TIMEOUT = 30  # seconds to connect, and between bytes
MAX_PAGES = 1000

T = TypeVar("T")
Query = Mapping[str, str | int]
Json = dict[str, Any]


class ApiRecord(BaseModel):
    """The fields of a reply that swarm reads. A null takes the field's default."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


@dataclass(frozen=True)
class ApiReply:
    status: int
    headers: Mapping[str, str]  # found by their names in lower case
    content: str | bytes


Transport = Callable[[str, str, Query, Json | None], ApiReply]  # sends a method, path, query and body, once


class RestClient:
    def __init__(self, settings: ForgeSettings, token: str, transport: Transport, repository: str) -> None:
        self._settings = settings
        self._token = token
        self._transport = transport
        self._repository = repository  # its path in the API
        self._lock = threading.Lock()  # the client libraries are not thread-safe

    def get(self, shape: type[T], path: str, query: Query | None = None) -> T:
        return self.parse(shape, self.send("GET", path, query))

    def write(self, shape: type[T], method: str, path: str, body: Json) -> T:
        return self.parse(shape, self.send(method, path, body=body))

    def each(self, shape: type[T], path: str, query: Query) -> Iterator[T]:
        for page in self.pages(list[shape], path, query):  # type: ignore[valid-type]
            yield from page

    def pages(self, shape: type[T], path: str, query: Query) -> Iterator[T]:
        """Only the query of a `Link` is used, so the token goes nowhere else, and a proxy's wrong host does no harm."""
        for _ in range(MAX_PAGES):
            reply = self.send("GET", path, query)
            yield self.parse(shape, reply)
            links = {link.get("rel"): link["url"] for link in parse_header_links(reply.headers.get("link", ""))}
            if "next" not in links:
                return
            query = {**query, **dict(parse_qsl(links["next"].partition("?")[2]))}
        raise self.too_long(path)

    def too_long(self, path: str) -> ForgeError:
        return self.error(f"has more than {MAX_PAGES} pages of {path}. Check that its proxy passes queries on.")

    def send(self, method: str, path: str, query: Query | None = None, body: Json | None = None) -> ApiReply:
        """An error has the status 404 only if the repository itself is there."""
        try:
            with self._lock:
                reply = self._transport(method, path, query or {}, body)
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                raise self._unreachable(error) from None
            remedy = "Check `forge.url`, or name your authority's certificate in $REQUESTS_CA_BUNDLE."
            raise self.error(f"has a certificate that is not trusted. {remedy}") from None
        except requests.RequestException as error:
            raise self._unreachable(error) from None
        if 200 <= reply.status < 300:
            return reply
        if reply.status == 404:
            if path == self._repository:
                remedy = f"Check `forge.url` and `forge.repo`, and that ${self._settings.token_env} has access."
                raise self.error(f"shows no repository {self._settings.repo}. {remedy}")
            self.send("GET", self._repository)
        raise self._refusal(f"{method} {path}", reply)

    def parse(self, shape: type[T], reply: ApiReply) -> T:
        try:
            parsed: T = _adapter(shape).validate_python(json.loads(reply.content))  # type: ignore[arg-type]
        except ValueError as error:
            is_json = isinstance(error, ValidationError)
            what = "JSON of the wrong shape" if is_json else "a reply that is not JSON"
            remedy = "If this lasts, check `forge.url` and `forge.kind`."
            raise self.error(f"sent {what if reply.content else 'an empty reply'}. {remedy}", is_passing=True) from None
        return parsed

    def error(self, text: str, **facts: Any) -> ForgeError:
        return ForgeError(f"{self._settings.url} {text}", **facts)

    def quoted(self, text: str) -> str:
        """The server's own words, fit for a message."""
        return one_line(text.replace(self._token, "[token]")).replace(self._token, "[token]").rstrip(".")

    def rate_limit(self, reply: ApiReply) -> ForgeError:
        wait = _retry_after(reply.headers)
        wait = 60 if wait is None else wait
        text = f"limits the rate of requests. Wait {wait:.0f} s, and raise `forge.every` if it happens often."
        return self.error(text, is_passing=True, retry_after=wait)

    def _unreachable(self, error: BaseException) -> ForgeError:
        while cause := error.__cause__ or error.__context__:
            error = cause
        text = f"did not answer: {self.quoted(str(error))}. If this lasts, check `forge.url` and the network."
        return self.error(text, is_passing=True)

    def _refusal(self, request: str, reply: ApiReply) -> ForgeError:
        status, headers, variable = reply.status, reply.headers, f"${self._settings.token_env}"
        message = self.quoted(_message(reply))
        answer = f"{status}: {message}" if message else str(status)
        is_spent = headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers
        if status == 429 or (status == 403 and (is_spent or "rate limit" in message.lower())):
            return self.rate_limit(reply)
        if status >= 500 or status == 408:
            text = f"failed ({answer}). Try again later."
            return self.error(text, is_passing=True, retry_after=_retry_after(headers), status=status)
        if status < 400:
            target = self.quoted(headers.get("location", "another address").partition("?")[0])
            return self.error(f"redirects to {target}. Give the present address in `forge.url` and `forge.repo`.")
        remedy = {
            401: f"Export a valid token in {variable}.",
            403: f"Give the token in {variable} the permission for this.",
            404: f"Check that it exists, that the repository has this feature on, and that {variable} has access.",
        }.get(status, "Put that right, and try again.")
        return self.error(f"refused {request} ({answer}). {remedy}", status=status)


def unless_refused(statuses: tuple[int, ...], call: Callable[[], T]) -> T | None:
    try:
        return call()
    except ForgeError as error:
        if error.status not in statuses:
            raise
        return None


def reply_of(response: requests.Response) -> ApiReply:
    return ApiReply(response.status_code, response.headers, response.content)


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _message(reply: ApiReply) -> str:
    """Empty for a page of HTML."""
    with suppress(ValueError):
        if isinstance(found := json.loads(reply.content), dict):
            return " ".join(str(found[key]) for key in ("message", "error", "errors") if found.get(key))
    return ""


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return _bounded(float(seconds))
    for prefix in ("x-ratelimit", "ratelimit"):
        if headers.get(f"{prefix}-remaining") == "0" and (reset := headers.get(f"{prefix}-reset", "")).isdecimal():
            return _bounded(float(reset) - time.time())
    return None


def _bounded(seconds: float) -> float:
    """Clocks differ, and no forge's window is longer than an hour."""
    return min(max(seconds, 1), 3600)
