"""Starts the application, and opens it in Chromium. Run scripts that use it with /usr/bin/python3.

with page() as browser:
    browser.find_element("css selector", "input").send_keys("Passport\\n")
    settle(browser)
    browser.save_screenshot("added.png")
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium.webdriver import Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait


@contextmanager
def page() -> Iterator[Chrome]:
    subprocess.run(["sh", "init.sh"], env=os.environ | {"PORT": "0"}, check=True)
    options = ChromeOptions()
    options.binary_location = "/usr/lib/chromium/chromium"
    # It is in a sandbox already, and has no rights with which to make another.
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--no-proxy-server", "--window-size=640,480"):
        options.add_argument(flag)
    with Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
        browser.get(Path("server.log").read_text().split()[1])
        settle(browser)
        yield browser


def settle(browser: Chrome) -> None:
    """Wait until the page has heard from the server."""
    WebDriverWait(browser, 30, 0.05).until(lambda _: browser.find_elements("css selector", "[aria-busy=false]"))
