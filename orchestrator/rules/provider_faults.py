"""What a provider's failure means, and how long its endpoint is then left alone."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from orchestrator.journal.events import Outcome
from orchestrator.text import one_line
from test_harness.units import SECONDS, quantity

LONGEST_BACKOFF = 15 * 60
LONGEST_RESET = 8 * 24 * 3600  # a weekly limit


class FaultCause(Enum):
    """Those that call for more than waiting, or passing the error on."""

    BAD_KEY = auto()
    EMPTY_ACCOUNT = auto()
    UNKNOWN_MODEL = auto()
    WRONG_ADDRESS = auto()
    OVER_THE_RATE_LIMIT = auto()  # the one call is larger than a whole minute's allowance
    FOREIGN_REASONING = auto()  # the conversation holds reasoning that another provider sealed


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


_EMPTY_ACCOUNT = _any_of(
    "credit balance is too low",
    "specified (workspace )?API usage limits",
    "_spend_limit_reached",
    "insufficient.balance|key limit exceeded",  # Z.ai, OpenRouter
    r'"(type|code)": ?"(insufficient_quota|billing_|budget_exceeded)',
)
_OVER_THE_RATE_LIMIT = _any_of(r"request too large.{0,200}per (min|day)")
_TOO_LONG = _any_of(
    "(prompt|input) (is )?too long",
    "context.length.exceeded",
    "context (limit|window)",
    "request.too.large",
    "maximum (context|model) length",  # vLLM, OpenRouter
    "exceed_context_size|context size has been exceeded|exceeds the (available )?context",  # llama.cpp, Ollama
    "input token count.{0,40}exceeds",
)
_UNKNOWN_MODEL = _any_of(
    "model_not_found|DeploymentNotFound|ModelNotFound",
    r'"message": ?"model: ',  # Anthropic
    r"\bmodel(\b|s/).{0,200}(not found|does not exist|end of (its )?life)|no such model",
    "(invalid|unknown|not a valid) model|model identifier is invalid",
)
_FOREIGN_REASONING = _any_of(
    "invalid_encrypted_content",
    "invalid .?(signature|data).? in .?(redacted_)?thinking",
    "created under a different Azure",
)
_POLICY_CODES = _any_of("_policy|policy_|content_filter|invalid_prompt|moderation|safety|refusal")
_POLICY_WORDS = _any_of("content filtering policy|requires moderation|input was flagged")
_REVOKED = _any_of("(key|token|credential).{0,60}(expired|revoked|disabled|is invalid)|not authorized to perform")
_RESET = _any_of(
    r'"resets_(?:at|in_seconds)":\s*([\d.]+)',
    r"try again in ((?:[\d.]+[hms]+)+)",
    r"(?:try again in|retry after) ([\d.]+) second",  # Azure
    r'"retryDelay":\s*"([\d.]+s)"',  # Gemini
)
# An error inside a stream has no status, only a type or a code.
_STATUS_OF_CODE = (
    (_any_of("rate.?limit|usage_limit|too_many_requests|slow_down|throttl|resource_exhausted|no_capacity"), 429),
    (_any_of("authentication|invalid_api_key"), 401),
    (_any_of("permission"), 403),
    (_any_of(r"\b(model_)?not_found"), 404),
    (_any_of("invalid|image|mismatch|exceed|bad.?request|validation"), 400),
)


@dataclass(frozen=True)
class ProviderFault:
    """Why a session's last call failed, and so how the session ends if it cannot go on."""

    outcome: Outcome
    summary: str
    is_fatal: bool = False  # no other call to this endpoint can succeed either, until the user acts
    is_passing: bool = False  # the same call may succeed later
    reset: float | None = None  # when, if the provider says
    cause: FaultCause | None = None


def read_failure(
    status: int, headers: Mapping[str, str], text: str, now: float, is_untried: bool, is_own_model: bool = False
) -> ProviderFault:
    """A status of 200 is for an error inside a stream. Header names are in lower case.

    `is_untried` says that the call was to the role's own model, and that this has yet to answer one. After
    that, a 403 or a 404 may be about the one request, so it is fatal only if it says that it is not.
    """
    codes, message = _codes_and_message(text)
    summary = f"the provider answered {'with an error' if status == 200 else status}: {one_line(message, 500)}"
    if _POLICY_CODES.search(codes) or _POLICY_WORDS.search(message):  # it is about this task, so it counts as a try
        return ProviderFault(Outcome.FAILED, summary)
    status = _status_of(codes) if status == 200 else status
    status = 401 if status == 400 and '"API_KEY_INVALID"' in text else status  # Gemini
    if cause := _cause_of(status, text):
        is_fatal = cause is FaultCause.EMPTY_ACCOUNT or (status, cause) == (401, FaultCause.BAD_KEY)
        is_fatal |= (
            is_own_model and status in (403, 404) and (cause is FaultCause.UNKNOWN_MODEL or bool(_REVOKED.search(text)))
        )
        is_fatal |= is_untried and cause is not FaultCause.FOREIGN_REASONING
        return ProviderFault(Outcome.PROVIDER_FAULT, summary, is_fatal, cause=cause)
    if status == 429:
        return ProviderFault(Outcome.RATE_LIMITED, summary, is_passing=True, reset=reset_time(headers, text, now))
    if status == 413 or _TOO_LONG.search(text):
        return ProviderFault(Outcome.CONTEXT_FULL, f"its context was full: {summary}")
    if status >= 500 or status in (408, 409):
        return ProviderFault(Outcome.PROVIDER_FAULT, summary, is_passing=True, reset=_retry_after(headers, now))
    return ProviderFault(Outcome.PROVIDER_FAULT, summary)


def _cause_of(status: int, text: str) -> FaultCause | None:
    if status == 402 or _EMPTY_ACCOUNT.search(text):
        return FaultCause.EMPTY_ACCOUNT
    if _OVER_THE_RATE_LIMIT.search(text):
        return FaultCause.OVER_THE_RATE_LIMIT
    if status in (400, 401, 403, 404) and _UNKNOWN_MODEL.search(text):
        return FaultCause.UNKNOWN_MODEL
    if status == 400 and _FOREIGN_REASONING.search(text):
        return FaultCause.FOREIGN_REASONING
    return {401: FaultCause.BAD_KEY, 403: FaultCause.BAD_KEY, 404: FaultCause.WRONG_ADDRESS}.get(status)


def _codes_and_message(text: str) -> tuple[str, str]:
    """An error's type and code, and the provider's own words. Text in no known shape is all message."""
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"error": dict(error)} | [{"error": dict(error)}] | dict(error):
                names = dict.fromkeys(str(error[key]) for key in ("type", "code", "status") if error.get(key))
                codes = ", ".join(name for name in names if name != "error")
                if isinstance(message := error.get("message") or error.get("error"), str):
                    return codes, f"{message} ({codes})" if codes else message
                return codes, text
    return "", text


def _status_of(codes: str) -> int:
    if number := re.search(r"\b[45]\d\d\b", codes):
        return int(number[0])
    return next((status for pattern, status in _STATUS_OF_CODE if pattern.search(codes)), 500)


def reset_time(headers: Mapping[str, str], text: str, now: float) -> float | None:
    """The latest of the times that the provider gives for the limits that are used up."""
    times = [_retry_after(headers, now)]
    for name, value in headers.items():
        if "ratelimit" in name and "reset" in name:
            left, status = (headers.get(name.replace("reset", word)) for word in ("remaining", "status"))
            if left == "0" or (name == "anthropic-ratelimit-unified-reset" and status in (None, "rejected")):
                times.append(_moment(value, now))
    times += [_moment("".join(groups), now) for groups in _RESET.findall(text)]
    return max((min(when, now + LONGEST_RESET) for when in times if when and when > now), default=None)


def pause_until(fault: ProviderFault, strikes: int, now: float, chance: float) -> float:
    """Never sooner than a doubling wait, since a provider can say "in a second" all night. `chance` is 0 to 1."""
    backoff = min(LONGEST_BACKOFF, 2.0 ** min(strikes - 1, 20))
    return max(fault.reset or 0, now + backoff * (1 + chance) / 2)


def _retry_after(headers: Mapping[str, str], now: float) -> float | None:
    text = f"{headers['retry-after-ms']}ms" if "retry-after-ms" in headers else headers.get("retry-after", "")
    when = _moment(text, now)
    return when and min(when, now + LONGEST_RESET)


def _moment(text: str, now: float) -> float | None:
    """Providers write seconds from now, seconds since 1970, `6m0s`, and two kinds of date."""
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text) if float(text) > 1e9 else now + float(text)
    if (span := quantity(text, SECONDS)) is not None:
        return now + span
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return parse(text).timestamp()
    return None
