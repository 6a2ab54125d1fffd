"""The `harness` command: reads the call, starts the run, prints the outcome and chooses the exit status."""

import argparse
import gc
import json
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from test_harness import history as histories
from test_harness import sampling, summary
from test_harness.config import ConfigError, parse_duration, parse_suites
from test_harness.files import describe
from test_harness.history import History
from test_harness.job import Search
from test_harness.names import from_root, require_tests
from test_harness.output import clip, one_line
from test_harness.project import CONFIG_NAME, Project, find_project, read_ids
from test_harness.results import Status, UsageError
from test_harness.run import Run
from test_harness.schedule import Schedule, Shard
from test_harness.selection import Patterns, Sample, Selection
from test_harness.stream import Stream
from test_harness.summary import Outcome

_EPILOG = """\
other commands:
  harness show ID       one test's last result in detail
  harness split         find the items that break a mixed build

Exits 0 when nothing failed, 1 when a test did, and 2 when it could not run."""


def main(argv: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if argv is None else argv)
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(1_000_000)  # a large suite makes many objects and no cycles
    commands = {"show": _show, "split": _split}
    try:
        status = commands[arguments[0]](arguments[1:]) if arguments and arguments[0] in commands else _test(arguments)
    except (UsageError, OSError) as error:
        message = describe(error) if isinstance(error, OSError) else str(error)
        print(f"harness: {clip(one_line(message), 400)}", file=sys.stderr)
        status = 2
    except UnicodeEncodeError as error:
        text = ascii(error.object[error.start : error.end][:20])
        print(f"harness: {text} cannot be written in {error.encoding}; set PYTHONUTF8=1", file=sys.stderr)
        status = 2
    sys.exit(status)


def _test(arguments: list[str]) -> int:
    parser = _parser("harness", "Run the project's tests, and print one line for each cause of failure.", _EPILOG)
    parser.add_argument("tests", nargs="*", metavar="TEST", help="a test's id, a prefix or glob of ids, or a suite")
    parser.add_argument("--ids", metavar="FILE", help="run the exact ids in this JSON list")
    parser.add_argument("--also", action="append", default=[], metavar="TEST", help="with --ids; may match nothing")
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--fast", nargs="?", type=_percent, metavar="PERCENT", help="run a sample (default: 10)")
    extent.add_argument("--within", type=_duration, metavar="TIME", help="run the sample that fits a time, such as 30s")
    extent.add_argument("--full", action="store_true", help="never sample")
    parser.add_argument("--shard", type=_shard, default=Shard(), metavar="K/N", help="run the Kth of N shares")
    parser.add_argument("--first", metavar="FILE", help="start with the ids in this JSON list")
    parser.add_argument("--stream", metavar="FILE", help="append each result to this file as it comes, as a JSON line")
    _add_run_options(parser)
    options = parser.parse_intermixed_args(_with_default_percent(arguments))
    if options.tests and options.shard.total > 1:
        raise UsageError("a shard cannot tell whether a TEST exists; name the tests with --ids, or drop --shard")

    project = find_project(options.config)
    if not project.suites:
        raise UsageError(f"found no tests in {project.root}; describe them under `tests:` in {CONFIG_NAME}")
    patterns = [from_root(pattern, project) for pattern in options.tests]
    ids = read_ids(options.ids) if options.ids else ()
    named = Patterns([*patterns, *options.also], ids) if patterns or options.ids else None
    schedule = Schedule(options.shard, read_ids(options.first) if options.first else ())
    stream = Stream(os.path.abspath(options.stream)) if options.stream else None
    os.chdir(project.root)
    known = histories.load()
    history = {suite.name: known[suite.name] for suite in project.suites if suite.name in known}
    run = Run(project, _selection(options, named, project, history), history, schedule=schedule, stream=stream)
    outcome = run.execute()
    histories.save(history)
    if patterns:
        require_tests(patterns, outcome, run.seen)
    return _report(outcome, options.json)


def _show(arguments: list[str]) -> int:
    from test_harness.show import show

    parser = _parser("harness show", "Print one test's last result in detail.")
    parser.add_argument("test", metavar="ID")
    options = parser.parse_args(arguments)
    project = find_project(options.config)
    pattern = from_root(options.test, project)
    os.chdir(project.root)
    _print(show(pattern, histories.load()))
    return 0


def _split(arguments: list[str]) -> int:
    parser = _parser("harness split", "Find the items that break a build which mixes the candidate with an oracle.")
    parser.add_argument("suite", nargs="?", metavar="SUITE", help="a split suite (default: all of them)")
    parser.add_argument("--items", nargs="+", metavar="GLOB", help="the items, in place of a suite")
    parser.add_argument("--run", metavar="COMMAND", help="builds and tests the mix listed in {candidate} and {oracle}")
    parser.add_argument("--first", action="store_true", help="stop at the first culprit")
    _add_run_options(parser)
    options = parser.parse_args(arguments)

    project = find_project(options.config)
    if options.items or options.run:
        if options.suite or not (options.items and options.run):
            parser.error("--items and --run go together, in place of SUITE")
        items = [os.path.relpath(glob, project.root) for glob in options.items]
        try:
            project = Project(project.root, parse_suites([{"name": "mix", "split": items, "run": options.run}]))
        except ConfigError as error:
            raise UsageError(error.message) from None
    names = [suite.name for suite in project.suites if suite.is_split and options.suite in (None, suite.name)]
    if not names:
        raise UsageError(f"no such split suite; give one `split:` in {CONFIG_NAME}, or pass --items and --run")
    os.chdir(project.root)
    history = histories.load()
    selection = Selection(Patterns(names))
    outcome = Run(project, selection, history, Search(options.agent, options.first)).execute()
    histories.save(history)
    return _report(outcome, options.json)


def _parser(name: str, description: str, epilog: str | None = None) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(name, None, description, epilog, formatter_class=formatter, allow_abbrev=False)
    parser.add_argument("--config", metavar="FILE", help=f"in place of $HARNESS_CONFIG or {CONFIG_NAME}")
    return parser


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    number = re.search(r"[1-9]\d*$", os.environ.get("SWARM_AGENT", ""))
    default = int(number[0]) if number else 1
    parser.add_argument("--agent", type=_agent, default=default, metavar="K", help="whose share to take, from 1")
    parser.add_argument("--json", action="store_true", help="print every result and cause as one JSON object")


def _with_default_percent(arguments: list[str]) -> list[str]:
    """In `--fast tests/unit`, the word after the flag is a test."""
    return [
        f"--fast={sampling.DEFAULT_PERCENT}" if word == "--fast" and not re.fullmatch(r"-?[\d.]+%?", after) else word
        for word, after in zip(arguments, [*arguments[1:], ""], strict=False)
    ]


def _percent(text: str) -> float:
    with suppress(ValueError):
        if 0 < (percent := float(text.removesuffix("%"))) <= 100:
            return percent
    raise argparse.ArgumentTypeError(f"{text!r} is not a percentage above 0 and up to 100")


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _shard(text: str) -> Shard:
    if (found := re.fullmatch(r"(\d+)/(\d+)", text)) and 1 <= int(found[1]) <= int(found[2]):
        return Shard(int(found[1]), int(found[2]))
    raise argparse.ArgumentTypeError(f"{text!r} is not a shard; write one such as 1/4, and count from 1")


def _agent(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not an agent's number; they count from 1")
    return int(text)


def _selection(options: argparse.Namespace, named: Patterns | None, project: Project, history: History) -> Selection:
    failed = {test for test, record in histories.records(history) if record.status is Status.FAILED}
    failed -= history.keys()  # a build that failed is no reason to run its whole suite
    selection = Selection(named, None, Patterns(project.task_tests, failed))
    unasked = "SWARM_AGENT" in os.environ and named is None and not options.full and options.shard.total == 1
    if options.within:
        grouped = [suite.name for suite in project.suites if suite.is_grouped]
        sample = sampling.sample_within(
            options.within, options.agent, selection, history, project.suite_seconds, grouped
        )
    elif options.fast or (unasked and sampling.is_slow(project, history)):
        sample = Sample.for_agent(options.agent, options.fast or sampling.DEFAULT_PERCENT)
    else:
        return selection
    return selection if sample.is_everything else selection._replace(sample=sample)


def _report(outcome: Outcome, as_json: bool) -> int:
    _print(json.dumps(summary.as_json(outcome)) if as_json else summary.as_text(outcome))
    return 1 if outcome.failures else 0


def _print(text: str) -> None:
    """Always UTF-8, and a reader that has left (`harness | head -1`) does not change the exit status."""
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        stdout.write(text.encode(errors="replace") + b"\n")
