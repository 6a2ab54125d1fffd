"""The live page and the HTML report, in real Chromium."""

import shutil
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

from orchestrator.journal import events as ev
from tests.conftest import unavailable
from tests.support.forked import Forked
from tests.support.hand_over import hand_over, start_held
from tests.support.team import verified, wait_for

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        unavailable("chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(60_000)
        page.fetched, faults = [], []
        page.on("request", lambda request: page.fetched.append(request.url))
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda fault: faults.append(fault))
        yield page
        assert faults == []


@pytest.fixture
def site(team):
    servers = []

    def start():
        output = team.stage / "web"
        servers.append(Forked(("watch", "--web"), team.root, team.environment, output))
        return wait_for(output.read_text).split()[0]

    yield start
    for server in servers:
        server.kill()


def test_a_user_follows_and_steers_a_run_by_keyboard_and_agents_text_stays_text(team, site, page):
    def press(role, name, text=None):
        page.get_by_role(role, name=name, exact=True).focus()
        if text:
            page.keyboard.press("Control+a")
            page.keyboard.type(text)
        page.keyboard.press("Enter")

    team.configure(tasks=verified("a", "b"), goal=MARKUP, evaluator=True)
    page.goto(address := site())
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    agent = team.start().puppet()
    agent.commit({"a": f"{MARKUP}\n"}, MARKUP)
    agent.run("task done")
    agent.exit()
    evaluator = team.puppet(2)
    page.screenshot(path=evaluator.workspace / "shot.png", clip={"x": 0, "y": 0, "width": 40, "height": 30})
    evaluator.run("echo '<script>alert(1)</script>' > page.html")
    evaluator.answer(f"PASS -m '{MARKUP}' --attach shot.png --attach page.html")
    asker = team.puppet(3)
    asker.run(f"task ask '{MARKUP}' --drop")
    asker.exit()

    expect(page.locator("#calls")).to_contain_text(f"{MARKUP}Approving lets it drop the task")
    expect(page.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("#timeline text", has_text="review-01")).to_be_visible()
    expect(page.locator("#graph .node.done")).to_have_count(1)
    evidence = page.get_by_role("link", name="page.html").evaluate("link => link.href")
    assert page.request.get(evidence).headers["content-type"].startswith("text/plain")
    press("button", "Session 1")
    expect(page.locator("#part")).to_contain_text("[swarm] session finished")
    press("button", "Diff")
    expect(page.locator("#part .done")).to_have_text(f"+{MARKUP}")
    press("button", "Verdicts")
    expect(page.locator("#part")).to_contain_text("PASS a by the evaluator")
    page.keyboard.press("Escape")

    press("textbox", "Steer", "Be brief")
    team.event(ev.Noted, text="Be brief")
    press("spinbutton", "Agents", "2")
    team.event(ev.Scaled, agents=2)
    press("button", "Pause")
    press("button", "Resume")
    team.event(ev.TeamResumed)
    light = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    press("button", "Switch between light and dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    press("button", "Approve")
    team.finish()
    expect(page.locator("#goal .pill")).to_have_text("achieved")
    assert all(url.startswith(address) for url in page.fetched) and page.locator("b", has_text="bold").count() == 0

    team.swarm("report", "--html", str(file := team.stage / "report.html"))
    page.goto(file.as_uri())
    page.fetched.clear()
    page.reload()
    expect(page.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("article p")).to_have_text(MARKUP)
    assert page.fetched == [file.as_uri()] and "b was dropped" in page.content()


def test_the_page_needs_its_token_and_refuses_other_sites(team, site):
    def status(url, data=None, **headers):
        try:
            return (
                urllib.request.build_opener(urllib.request.ProxyHandler({}))
                .open(urllib.request.Request(url, data, headers))
                .status
            )
        except urllib.error.HTTPError as error:
            return error.code

    team.configure()
    address, steer = site(), b'{"name": "note", "text": "Hello"}'
    root = address.rsplit("/", 2)[0]

    assert address.startswith("http://127.0.0.1:") and status(f"{address}board") == 200
    assert [status(f"{root}{path}") for path in ("/", "/board", "/wrong/board", "/wrong/page.js")] == [403] * 4
    for headers in (
        {"Origin": "http://example.invalid"},
        {"Origin": "null"},
        {"Host": "example.invalid"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert status(f"{address}board", **headers) == status(f"{address}order", steer, **headers) == 403
    assert (
        status(f"{address}order", b'{"name": "land", "commit": "main"}')
        == status(f"{address}order", b'{"name": "scale", "agents": 0}')
        == 400
    )
    assert status(f"{address}evidence/..%2Fjournal.db") == 404 and team.events(ev.Noted) == []
    assert status(f"{address}order", steer, Origin=root) == 200 and len(team.events(ev.Noted)) == 1


def test_the_page_and_status_show_the_queue_and_what_is_being_tested(team, site, page):
    start_held(team, verified("a", "b"))
    hand_over(team.puppet(1))
    team.wait_until_testing()
    hand_over(team.puppet(2))
    page.goto(site())

    expect(page.locator("#runs")).to_contain_text("Testing 1 push")
    expect(page.locator("#queue tr")).to_contain_text(["Session", "abeing tested", "bwaits"])
    assert all(shown in team.swarm("status") for shown in ("Testing 1 push", "a: being tested", "b: waits"))
    team.release_the_gate()
    expect(page.locator("#queue tr")).to_have_count(0)


@pytest.mark.thorough
def test_a_user_reviews_a_push_and_manages_tasks(team, site, page):
    def click(name):
        page.get_by_role("button", name=name, exact=True).click()

    agent = team.configure(tasks=verified("a"), review="user").start().puppet()
    agent.commit({"a": f"{MARKUP}\n"})
    agent.run("task done; true")
    agent.exit()
    page.goto(site())
    click("Show the diff")
    expect(page.locator("#part .done")).to_have_text(f"+{MARKUP}")
    page.keyboard.press("Escape")
    page.get_by_role("textbox", name="A new task").fill("Later")
    click("Add")
    page.evaluate("() => { window.confirm = () => true }")
    click("Drop later")
    expect(page.get_by_role("button", name="Retry later")).to_be_visible()
    click("Approve")
    team.finish()
    assert team.states()["a"] == "done"
    click("Retry later")
    wait_for(lambda: "later" in team.state.backlog.unfinished)
