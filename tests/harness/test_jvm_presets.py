"""Maven and Gradle with JUnit 5, offline, on Debian's repository of Maven artifacts."""

import shutil
import subprocess
import threading
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from orchestrator.inside import network
from tests.conftest import unavailable

pytestmark = pytest.mark.thorough

REPOSITORY = Path("/usr/share/maven-repo")
IMPORTS = "package shop; import org.junit.jupiter.api.*;"
CART = "core/src/test/java/shop/CartTest.java"
TILL = "web/src/test/java/shop/TillTest.java"
SOURCES = {
    CART: IMPORTS
    + """class CartTest {
        @Test void adds() {}
        @Test void fails() { Assertions.assertEquals(1, 2); }
        @Test @Disabled void waits() {}
        @Nested class Empty { @Test void costsNothing() {} }
    }""",
    "core/src/test/java/shop/SetUpTest.java": IMPORTS
    + """class SetUpTest {
        @BeforeAll static void open() { throw new IllegalStateException("no database"); }
        @Test void never() {}
    }""",
    TILL: IMPORTS
    + """class TillTest { @Test void rings() throws Exception {
        new java.io.File(System.getProperty("basedir", "."), "ran").createNewFile();
    } }""",
}
GRADLE = """
    subprojects {
        apply plugin: 'java'
        dependencies { testImplementation fileTree('/usr/share/java') {
            include 'junit-jupiter-api.jar', 'junit-jupiter-engine.jar', 'opentest4j.jar', 'apiguardian-api.jar'
            include 'junit-platform-commons.jar', 'junit-platform-engine.jar', 'junit-platform-launcher.jar'
        } }
        test { useJUnitPlatform() }
    }
"""


def pom(name, body):
    return f"<project><modelVersion>4.0.0</modelVersion><artifactId>{name}</artifactId>{body}</project>"


def maven_project(project):
    versions = {"resources": "3.3.0", "compiler": "3.10.1", "surefire": "2.22.3"}
    if not all((REPOSITORY / f"org/apache/maven/plugins/maven-{n}-plugin/{v}").is_dir() for n, v in versions.items()):
        unavailable("Debian 12's Maven plugins are not installed")
    plugins = "".join(
        f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        for name, version in versions.items()
    )
    own = "<groupId>shop</groupId><version>1</version>"
    top = f"""{own}<packaging>pom</packaging><modules><module>core</module><module>web</module></modules>
        <properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
        </properties><build><plugins>{plugins}</plugins></build>
        <dependencies><dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-engine</artifactId>
        <version>debian</version></dependency></dependencies>"""
    module = f"<parent>{own}<artifactId>top</artifactId></parent>"
    local = project.root.parent / "repository"
    subprocess.run(["cp", "-rs", REPOSITORY, local], check=True)
    project.write({"pom.xml": pom("top", top), **{f"{name}/pom.xml": pom(name, module) for name in ("core", "web")}})
    project.env["MAVEN_OPTS"] = "-DforkCount=0"  # this Surefire takes 10 s to end a fork
    project.write({".mvn/maven.config": f"--offline\n-Dmaven.repo.local={local}\n"})


@pytest.fixture(params=["mvn", "gradle"])
def tool(request, project):
    if not shutil.which(request.param) or not (REPOSITORY / "org/junit/jupiter").is_dir():
        unavailable(f"{request.param} or junit5 is not installed")
    project.write(SOURCES)
    project.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # to start sooner
    if request.param == "mvn":
        maven_project(project)
        yield request.param
        return
    project.write({"settings.gradle": "include 'core', 'web'", "build.gradle": GRADLE})
    project.env["GRADLE_USER_HOME"] = str(project.root.parent / "gradle")
    yield request.param
    subprocess.run(["gradle", "--stop"], cwd=project.root, env=project.env, capture_output=True, check=True)


def test_classes_are_run_and_selected_and_neither_an_exit_nor_a_compile_error_is_green(project, tool):
    call = "()" if tool == "gradle" else ""
    cart, rings = "unit::shop.CartTest", f"unit::shop.TillTest::rings{call}"
    results = project.report()["results"]
    assert {result["id"]: result.get("reason", result["status"]).rpartition("Error: ")[2] for result in results} == {
        f"{cart}::adds{call}": "passed",
        f"{cart}::fails{call}": "expected: <1> but was: <2>",
        f"{cart}::waits{call}": "skipped",
        f"{cart}::Empty::costsNothing{call}": "passed",
        "unit::shop.SetUpTest": ("java.lang.IllegalStateException: " if call else "") + "no database",
        rings: "passed",
    }
    assert {result["file"] for result in results} == set(SOURCES)

    (project.root / "web/ran").unlink()
    asked = project.ids(f"{cart}::Empty::costsNothing{call}", f"unit::shop.SetUpTest::never{call}")
    assert project.statuses(*asked) == {
        f"{cart}::Empty::costsNothing{call}": "passed",
        "unit::shop.SetUpTest": "failed",
    }
    assert not (project.root / "web/ran").exists()

    project.write({TILL: IMPORTS + "class TillTest { @Test void rings() { System.exit(0); } }"})
    assert "did not finish" in project.reasons(*project.ids(rings), MAVEN_OPTS="")["unit"]

    project.write({CART: IMPORTS + "class CartTest {\n int n = missing; }"})
    reasons = project.reasons("unit::shop.CartTest", "unit")
    assert reasons["unit"].startswith("the build failed") and "cannot find symbol" in reasons[f"unit::{CART}"]


def test_the_tool_gives_a_sandboxs_proxy_its_password(project, tool, monkeypatch):
    heard = set()

    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            heard.add(given := b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")))
            self.send_response(403 if given else 407)
            self.send_header("Proxy-Authenticate", 'Basic realm="swarm"')
            self.send_header("Connection", "close")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        for name, value in {"SWARM_DOOR": f"http://{address}", "SWARM_ISOLATED": "1", "HOME": project.root}.items():
            monkeypatch.setenv(name, str(value))
        env = project.env | network.environment("token", {"certificates": "", "git_hosts": []})
        central = f"<pluginRepository><id>central</id><url>https://{address}</url></pluginRepository>"
        top = f"<groupId>a</groupId><version>1</version><pluginRepositories>{central}</pluginRepositories>"
        script = f"repositories {{ maven {{ url = 'https://{address}' }} }}; dependencies {{ classpath 'a:b:1' }}"
        project.write(
            {"pom.xml": pom("a", top), "build.gradle": f"buildscript {{ {script} }}", ".mvn/maven.config": ""}
        )
        maven = ["-s", env["SWARM_MAVEN_SETTINGS"], "-Dmaven.repo.local=empty", "compile"]
        arguments = maven if tool == "mvn" else ["-Dhttp.nonProxyHosts=", "help"]
        subprocess.run([tool, *arguments], cwd=project.root, env=env, capture_output=True, check=False)
        proxy.shutdown()
    assert b"swarm:token" in heard
