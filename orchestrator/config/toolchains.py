"""The image, the set-up and the hosts that a JavaScript, JVM, Ruby or .NET project needs."""

import re
from dataclasses import dataclass
from pathlib import Path

from test_harness.presets.manifests import server_preset
from test_harness.presets.packages import manager_of, manifest_of, scripts_of, workspaces_of


@dataclass(frozen=True)
class Kind:
    name: str
    image: str | None = None
    setup: str | None = None
    allow: tuple[str, ...] = ()
    fallback_tests: str | None = None  # where the harness has no preset
    report: str | None = None  # what that command writes
    env: tuple[tuple[str, str], ...] = ()


_NPM = ("registry.npmjs.org",)
_YARN = (*_NPM, "registry.yarnpkg.com", "repo.yarnpkg.com")
_CENTRAL = ("repo.maven.apache.org", "repo1.maven.org")
_GRADLE = (*_CENTRAL, "plugins.gradle.org", "plugins-artifacts.gradle.org")
#: Where the wrapper is sent for Gradle itself.
_GRADLE_RELEASES = ("services.gradle.org", "github.com", "release-assets.githubusercontent.com")
#: An agent is not root, so the package manager goes into its own folder of programs.
_COREPACK = "mkdir -p ~/.local/bin && corepack enable --install-directory ~/.local/bin && "
#: Java takes its home from /etc/passwd, where these images give an agent's user id to someone else.
_MAVEN_HOME = (("MAVEN_OPTS", "-Duser.home=/home/agent"),)
_GRADLE_HOME = (("GRADLE_USER_HOME", "/home/agent/.gradle"),)
_JDKS = (8, 11, 17, 21, 25)


def node_kind(root: Path) -> Kind:
    manager = manager_of(root)
    tests = None
    if "test" in scripts_of(root):
        tests = "bun run test" if manager == "bun" else f"{manager} test"
    elif any("test" in scripts_of(root / folder) for folder in workspaces_of(root)):
        tests = {"npm": "npm test --workspaces --if-present", "pnpm": "pnpm -r test"}.get(manager)
    if manager == "bun":
        return Kind("Bun", "oven/bun:1", "bun install --frozen-lockfile", _NPM, tests)
    image = "node:" + (_stated(root, r"^v?(\d\d)\b", ".nvmrc", ".node-version") or "22")
    if manager == "pnpm":
        locked = "--frozen-lockfile" if (root / "pnpm-lock.yaml").is_file() else "--no-lockfile"
        return Kind("Node", image, f"{_COREPACK}pnpm install {locked}", _NPM, tests)
    if manager == "yarn":
        is_modern = re.match(r"yarn@[2-9]", str(manifest_of(root).get("packageManager")))
        locked = "--immutable" if is_modern or (root / ".yarnrc.yml").is_file() else "--frozen-lockfile"
        return Kind("Node", image, f"{_COREPACK if is_modern else ''}yarn install {locked}", _YARN, tests)
    is_locked = any((root / name).is_file() for name in ("package-lock.json", "npm-shrinkwrap.json"))
    return Kind("Node", image, "npm ci" if is_locked else "npm install --no-package-lock", _NPM, tests)


def server_kind(root: Path) -> Kind | None:
    preset = server_preset(root)
    if preset == "maven":
        jdk = max(
            17, _jdk(root, r"<(?:java\.version|(?:maven\.compiler\.)?(?:release|target))>(?:1\.)?(\d+)<", "pom.xml")
        )
        # It must not fail over modules that need one another. The tests fetch what is left.
        setup = (
            'mkdir -p ~/.m2 && ln -sf "$SWARM_MAVEN_SETTINGS" ~/.m2/settings.xml && mvn -B -q -fn dependency:go-offline'
        )
        return Kind("Maven", f"maven:3-eclipse-temurin-{jdk}", setup, _CENTRAL, env=_MAVEN_HOME)
    if preset == "gradle":
        jdk = _jdk(root, r"(?:JavaLanguageVersion\.of|jvmToolchain)\((\d+)", "build.gradle*", "*/build.gradle*")
        if (root / "gradlew").is_file():
            setup = "bash gradlew --no-daemon help"
            return Kind("Gradle", f"eclipse-temurin:{jdk}", setup, _GRADLE + _GRADLE_RELEASES, env=_GRADLE_HOME)
        return Kind("Gradle", f"gradle:jdk{jdk}", "gradle --no-daemon help", _GRADLE, env=_GRADLE_HOME)
    has_gems = (root / "Gemfile").is_file()
    if preset == "rspec" or (has_gems and (root / "Rakefile").is_file()):
        image = "ruby:" + (_stated(root, r"(\d\.\d+(?:\.\d+)?)", ".ruby-version") or "3")
        # The image keeps gems outside the folders that outlive the set-up.
        setup = "bundle config set --global path ~/.gems && bundle install"
        tests = None if preset else "bundle exec rake test"
        hosts = ("rubygems.org", "index.rubygems.org")
        return Kind("Ruby", image, setup if has_gems else None, hosts, tests)
    return None


def dotnet_kind(root: Path) -> Kind | None:
    if not any(any(root.glob(name)) for name in ("*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj")):
        return None
    if any(root.glob("*.vcxproj")) or not any(any(root.glob(f"{up}*.??proj")) for up in ("", "*/", "*/*/", "*/*/*/")):
        return None  # a solution of C++ projects
    projects = ("Directory.Build.props", "*.??proj", "*/*.??proj", "*/*/*.??proj")
    version = _stated(root, r'"version"\s*:\s*"(\d+)\.', "global.json") or _stated(root, r"[>;]net(\d+)\.0", *projects)
    image = f"mcr.microsoft.com/dotnet/sdk:{version or 10}.0"
    hosts = ("api.nuget.org", "globalcdn.nuget.org")
    return Kind(".NET", image, "dotnet restore", hosts, "dotnet test --logger trx", "**/TestResults/*.trx")


def _jdk(root: Path, pattern: str, *globs: str) -> int:
    """The first release with long-term support that is new enough."""
    wanted = int(_stated(root, pattern, *globs) or 21)
    return next((jdk for jdk in _JDKS if jdk >= wanted), wanted)


def _stated(root: Path, pattern: str, *globs: str) -> str | None:
    """The highest version that these files name."""
    files = (path for glob in globs for path in root.glob(glob) if path.is_file())
    found = (version for path in files for version in re.findall(pattern, path.read_text("utf-8-sig", "replace")))
    return max(found, key=lambda version: [int(part) for part in version.split(".")], default=None)
