"""The table of routes is the whole truth about who may call what."""

import inspect
import pkgutil
from importlib import import_module

import pytest

import orchestrator
from orchestrator.door import routes
from orchestrator.door.routes import Holder, permissions_for
from orchestrator.supervisor.memory_api import MemoryApi
from orchestrator.supervisor.task_api import TaskApi


def test_every_route_names_a_handler_that_exists():
    names = (info.name for info in pkgutil.walk_packages(orchestrator.__path__, "orchestrator."))
    modules = [import_module(name) for name in names if "._" not in name]
    classes = {name: value for module in modules for name, value in vars(module).items() if inspect.isclass(value)}
    for route in (*routes.CALLS, *(value for value in vars(routes).values() if isinstance(value, routes.Route))):
        kind, method = route.handler.split(".")
        assert inspect.iscoroutinefunction(getattr(classes[kind], method)), route


def test_a_holder_gets_what_the_table_allows_whatever_it_is_offered():
    apis = object.__new__(TaskApi), object.__new__(MemoryApi)
    reviewer, ended = (permissions_for(who, *apis, push=print, output=print) for who in (Holder.REVIEWER, Holder.ENDED))

    assert set(reviewer.calls) == {"list", "show", "brief", "attach", "verdict"}
    assert (reviewer.fetch, reviewer.push, reviewer.output, reviewer.hosts) == (False, None, print, True)
    assert (ended.calls, ended.fetch, ended.push, ended.output, ended.hosts) == ({}, False, print, None, False)


def test_an_object_that_no_route_leads_to_is_a_mistake():
    class Renamed:
        async def show(self): ...

    with pytest.raises(TypeError, match="no route leads to a Renamed"):
        permissions_for(Holder.WORKER, Renamed())


def test_a_log_is_told_the_route_and_nothing_else_of_the_path():
    targets = ("/call/note?secret", "/call/secret", "/model/secret", "http://user:secret@host/")
    assert list(map(routes.route_of, targets)) == ["/call/note", "to no route", "/model/", "to a host"]
