"""Recognises Maven, Gradle, RSpec and JavaScript projects by their manifests."""

from pathlib import Path

from test_harness.presets import packages

_GRADLE = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")


def server_preset(root: Path) -> str | None:
    """These go before a package.json, which such a project often has for its front end."""
    if (root / "pom.xml").is_file():
        return "maven"
    if any((root / name).is_file() for name in _GRADLE):
        return "gradle"
    return "rspec" if (root / ".rspec").is_file() or any(root.glob("spec/**/*_spec.rb")) else None


def suites_in(root: Path) -> list[dict[str, object]]:
    if preset := server_preset(root):
        return [{"name": "unit", "preset": preset}]
    return packages.suites_in(root) if (root / "package.json").is_file() else []
