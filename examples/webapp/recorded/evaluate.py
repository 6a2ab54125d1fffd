"""A scripted evaluator: it follows the steps of $SWARM_TASK in real Chromium. No model is involved."""

import os
import subprocess
import sys

sys.path.insert(0, os.getcwd())

from browser import Chrome, page, settle

SHOTS = ("before-reload.png", "after-reload.png")


def add(browser: Chrome, name: str) -> None:
    browser.find_element("css selector", "input").send_keys(f"{name}\n")
    settle(browser)


def reload(browser: Chrome) -> None:
    settle(browser)
    browser.save_screenshot(SHOTS[0])
    browser.refresh()
    settle(browser)
    browser.save_screenshot(SHOTS[1])


def add_items(browser: Chrome) -> tuple[bool, str]:
    add(browser, "Passport")
    left = browser.find_element("css selector", "input").get_property("value")
    reload(browser)
    rows = [row.text for row in browser.find_elements("css selector", "li")]
    return (left, rows) == ("", ["Passport"]), f"Added Passport, which left {left!r} in the field. Reloaded: {rows}."


def pack_items(browser: Chrome) -> tuple[bool, str]:
    add(browser, "Passport")
    add(browser, "Charger")
    browser.find_element("css selector", "li input").click()
    reload(browser)
    ticked = [row.text for row in browser.find_elements("css selector", "li:has(:checked)")]
    return ticked == ["Passport"], f"Ticked Passport and reloaded. Ticked then: {', '.join(ticked) or 'nothing'}."


with page() as opened:
    passes, seen = {"add-items": add_items, "pack-items": pack_items}[os.environ["SWARM_TASK"]](opened)
verdict = ["PASS" if passes else "NEEDS_WORK", "-m", f"{seen} (Scripted evaluator.)"]
sys.exit(subprocess.call(["task", "verdict", *verdict, *(f"--attach={shot}" for shot in SHOTS)]))
