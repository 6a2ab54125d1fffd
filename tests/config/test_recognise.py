"""What `swarm init` makes of JavaScript, JVM, Ruby and .NET projects."""

import json

import pytest

from orchestrator.config import recognise
from orchestrator.config.load import load_config
from test_harness.config import parse_suites
from test_harness.project import find_project
from tests.support.team import write


def package(test=None, scripts=None, **more):
    return json.dumps({"scripts": ({"test": test} if test else {}) | (scripts or {}), **more})


def suites_in(root, files):
    write(root, files)
    suites = recognise.suites_of(root, recognise.kind_of(root))
    parse_suites(suites)
    return suites


@pytest.mark.parametrize(
    ("script", "suite"),
    [
        ("node --test", {"preset": "node"}),
        ("c8 --100 node --import tsx --test src/*.ts", {"preset": "node", "run": "node --import tsx --test src/*.ts"}),
        ("cross-env TZ=UTC A='b c' jest --watchAll", {"preset": "jest", "env": {"TZ": "UTC", "A": "b c"}}),
        ("nyc --reporter=text mocha --bail -R spec test/", {"preset": "mocha", "run": "mocha -R spec test/"}),
        ("vitest --coverage", {"preset": "vitest", "run": "vitest run --coverage"}),
        ("bun test", {"preset": "bun"}),
        ("npm run build && npm run unit", {"preset": "jest", "build": "npm run build"}),
        ("jest | tee log", {"run": "npm test"}),
        ("cd web && jest", {"run": "npm test"}),
        ("npm test", {"run": "npm test"}),
        ("ava", {"run": "npm test"}),
    ],
)
def test_the_test_script_gives_the_preset(tmp_path, script, suite):
    files = {"package.json": package(script, {"build": "tsc", "unit": "jest"})}
    assert suites_in(tmp_path, files) == [{"name": "unit", **suite}]


def test_no_command_of_the_script_is_lost(tmp_path):
    files = {"package.json": package("npm run lint && jest && node smoke.js")}
    checks = 'PATH="$PWD/node_modules/.bin:$PATH" && npm run lint && node smoke.js'
    assert suites_in(tmp_path, files) == [{"name": "unit", "preset": "jest"}, {"name": "unit-checks", "run": checks}]


@pytest.mark.parametrize(
    ("top", "manager"),
    [
        ({"package.json": package("turbo test", workspaces={"packages": ["p/*", "!p/old"]}), "yarn.lock": ""}, "yarn"),
        ({"package.json": "{}", "pnpm-workspace.yaml": "packages: ['p/**', '!p/old']"}, "pnpm"),
    ],
)
def test_each_workspace_is_a_suite(tmp_path, top, manager):
    scripts = {"a b": "ava", "old": "jest", "ui": "vitest", "ui/node_modules/x": "mocha", "docs": None}
    files = {f"p/{name}/package.json": package(script) for name, script in scripts.items()}
    assert suites_in(tmp_path, top | files | {"p/ui/test/a.js": ""}) == [
        {"name": "p-ui", "preset": "vitest", "dir": "p/ui"},
        {"name": "p-a-b", "run": f"cd 'p/a b' && {manager} run test"},
    ]
    assert recognise.test_folders(tmp_path) == ["*/*/test/**"]


@pytest.mark.parametrize(
    ("files", "image", "setup", "tests"),
    [
        ({"package.json": package("jest"), "package-lock.json": "", ".nvmrc": "v20.1"}, "node:20", "npm ci", "jest"),
        ({"package.json": package("jest"), "pnpm-lock.yaml": ""}, "node:22", "pnpm install --frozen", "jest"),
        (
            {"package.json": package("jest", packageManager="yarn@4.1"), ".yarnrc.yml": ""},
            "node:22",
            "--imm",
            "yarn jest",
        ),
        ({"package.json": "[", "bun.lock": ""}, "oven/bun:1", "bun install", "bun"),
        ({"pom.xml": "<release>22</release>", "package.json": "{}"}, "maven:3-eclipse-temurin-25", "mvn", "maven"),
        (
            {"settings.gradle": "", "gradlew": "", "a/build.gradle": "jvmToolchain(17)"},
            "eclipse-temurin:17",
            "gradlew",
            "gradle",
        ),
        (
            {"Gemfile": "", "spec/a/b_spec.rb": "", ".ruby-version": "ruby-3.3.1"},
            "ruby:3.3.1",
            "bundle install",
            "rspec",
        ),
        ({"a.sln": "", "t/t.csproj": "<T>net8.0;net9.0</T>"}, "mcr.microsoft.com/dotnet/sdk:9.0", "restore", "*.trx"),
    ],
)
def test_each_kind_has_an_image_a_set_up_and_hosts(tmp_path, files, image, setup, tests):
    (suite,) = suites_in(tmp_path, files)
    kind = recognise.kind_of(tmp_path)
    assert kind.image == image and setup in kind.setup and kind.allow
    assert suite.get("report", suite.get("run", suite.get("preset"))).endswith(tests)


def test_a_package_json_changes_nothing_in_a_project_of_another_language(tmp_path, monkeypatch):
    write(tmp_path, {".git/HEAD": "", "package.json": package("jest"), "api/go.mod": ""})
    monkeypatch.delenv("HARNESS_CONFIG", raising=False)
    monkeypatch.chdir(tmp_path / "api")
    assert find_project(None).root == tmp_path / "api"
    assert suites_in(tmp_path, {"conftest.py": ""}) == [{"name": "unit", "preset": "pytest"}]


def test_init_guards_tests_protects_expected_outputs_and_says_where_it_wrote(team):
    files = ("tests/test_a.py", "tests/golden/a.txt", "tests/ui/b.stderr", "a.out", "p/api/a.test.ts", "p/api/a.snap")
    team.commit(dict.fromkeys(files, ""))
    top, team.root = team.root, team.root / "p/api"
    said, team.root = team.swarm("init", "--agent", "command"), top
    assert "wrote ../../swarm.yaml" in said and "keep the team to p/api" in said
    config = load_config(top)
    assert config.guarded.paths == ("tests/**", "*.test.*")
    assert config.protected == ("*.snap", "tests/**/golden/**", "tests/**/*.stderr")
