"""What a provider's failure means, and how long the team then waits."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime

from orchestrator.journal.events import Outcome
from orchestrator.text import one_line
from test_harness.units import SECONDS, quantity

LONGEST_BACKOFF = 15 * 60
LONGEST_RESET = 8 * 24 * 3600  # a weekly limit

_UNPAID = re.compile(
    r'credit balance is too low|specified API usage limits|"(type|code)": ?"(insufficient_quota|billing_)'
)
_TOO_LONG = re.compile("prompt is too long|context.length.exceeded|context (limit|window)|request.too.large", re.I)
_RATE = re.compile("rate_limit|usage_limit")


@dataclass(frozen=True)
class Fault:
    """Why a session's last call failed, and so how the session ends if it cannot go on."""

    outcome: Outcome
    summary: str
    is_fatal: bool = False  # no other call can succeed either, until the user acts
    is_passing: bool = False  # the same call may succeed later
    reset: float | None = None  # when, if the provider says


def read_failure(status: int, headers: Mapping[str, str], text: str, now: float, is_untried: bool) -> Fault:
    """A status of 200 is for an error in the middle of a stream. Header names are in lower case.

    `is_untried` says that the call was to the team's own model, and that this has yet to answer one.
    """
    summary = f"the provider answered {'with an error' if status == 200 else status}: {one_line(text)}"
    if status in (401, 402) or _UNPAID.search(text) or (status in (403, 404) and is_untried):
        return Fault(Outcome.PROVIDER_FAULT, summary, is_fatal=True)
    if status == 413 or _TOO_LONG.search(text):
        return Fault(Outcome.CONTEXT_FULL, "its context was full")
    if status == 429 or (status == 200 and _RATE.search(text)):
        return Fault(Outcome.RATE_LIMITED, summary, is_passing=True, reset=reset_time(headers, text, now))
    if status >= 500 or status in (408, 409) or (status == 200 and "invalid_" not in text):
        return Fault(Outcome.PROVIDER_FAULT, summary, is_passing=True, reset=_retry_after(headers, now))
    return Fault(Outcome.PROVIDER_FAULT, summary)


def reset_time(headers: Mapping[str, str], text: str, now: float) -> float | None:
    """The latest of the times that the provider gives for the limits that are used up."""
    times = [_retry_after(headers, now)]
    for name, value in headers.items():
        if "ratelimit" in name and "reset" in name:
            left, status = (headers.get(name.replace("reset", word)) for word in ("remaining", "status"))
            if left == "0" or (name == "anthropic-ratelimit-unified-reset" and status in (None, "rejected")):
                times.append(_moment(value, now))
    found = re.findall(r'"resets_(?:at|in_seconds)":\s*([\d.]+)|try again in ((?:[\d.]+[hms]+)+)', text)
    times += [_moment(number or span, now) for number, span in found]
    return max((min(when, now + LONGEST_RESET) for when in times if when and when > now), default=None)


def pause_until(fault: Fault, strikes: int, now: float, chance: float) -> float:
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
