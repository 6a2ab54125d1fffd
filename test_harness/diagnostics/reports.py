"""Reads diagnostics that are written as JSON: SARIF, and cargo's messages."""

import json
import re
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from test_harness.diagnostics.reading import Message, Reading
from test_harness.diagnostics.text import read_text
from test_harness.output import uncoloured

_DOCUMENT = re.compile(r'(?m)^(?:\{\s*"|\[\s*\{\s*")')


def read_output(output: str) -> Reading:
    """JSON may stand among lines of text, as when a tool also writes to standard error."""
    reading, output = Reading(), uncoloured(output).removeprefix("\ufeff")
    decoder, end = json.JSONDecoder(), 0
    prose = []
    while found := _DOCUMENT.search(output, end):
        prose.append(output[end : found.start()])
        try:
            document, end = decoder.raw_decode(output, found.start())
            if "runs" in document:
                _read_sarif(document, reading)
            elif "reason" in document:
                _read_cargo(document, reading)
            else:
                reading.stop = "its JSON is neither SARIF nor cargo's; choose another output format"
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            reading.stop, end = "its JSON is cut off or malformed", found.end()
            break
    read_text("".join([*prose, output[end:]]), reading)
    return reading


def _read_sarif(log: dict[str, Any], reading: Reading) -> None:
    for run in log["runs"]:
        if any(not call.get("executionSuccessful", True) for call in run.get("invocations", ())):
            reading.stop = "its SARIF says that it did not succeed"
        for result in run["results"]:
            is_suppressed = any(s.get("status", "accepted") == "accepted" for s in result.get("suppressions") or ())
            if is_suppressed or result.get("kind", "fail") in ("pass", "notApplicable", "informational"):
                continue
            place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
            region, rule = place.get("region", {}), result.get("ruleId")
            said = f"{result.get('level', 'warning')}: {result['message'].get('text', '')}" + f" [{rule}]" * bool(rule)
            if path := _path_of(place.get("artifactLocation", {}), run):
                line, column = int(region.get("startLine", 0)), int(region.get("startColumn", 0))
                reading.messages.append(Message(path, line, column, said))
            else:
                reading.stop = f"it names no file for: {said}"


def _path_of(artifact: dict[str, Any], run: dict[str, Any]) -> str:
    if "uri" not in artifact and "index" in artifact:
        artifact = run["artifacts"][artifact["index"]]["location"]
    uri, base = artifact.get("uri", ""), run.get("originalUriBaseIds", {}).get(artifact.get("uriBaseId"), {})
    return unquote(urlsplit(urljoin(base.get("uri", ""), uri)).path) if uri else ""


def _read_cargo(event: dict[str, Any], reading: Reading) -> None:
    if event["reason"] == "build-finished" and not event["success"]:
        reading.stop = "the build failed"
    if event["reason"] != "compiler-message" or (message := event["message"])["level"] in ("note", "help"):
        return
    span = next((span for span in message["spans"] if span["is_primary"]), None)
    # The place to mend is the macro's call, unless the macro is the project's own.
    while span and span.get("expansion") and span["file_name"].startswith(("/", "<")):
        span = span["expansion"]["span"]
    if span:
        code, label = (message.get("code") or {}).get("code"), span.get("label")
        said = f"{message['level']}: {message['message']}" + f": {label}" * bool(label) + f" [{code}]" * bool(code)
        reading.messages.append(Message(span["file_name"], span["line_start"], span["column_start"], said))
