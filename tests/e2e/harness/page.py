"""The status page in a real browser, as its reader sees it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .waiting import wait_for

QUIET = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage")

ROWS = """const table = document.getElementById(arguments[0]);
const titles = [...table?.querySelectorAll("th") ?? []].map((cell) => cell.textContent);
return [...table?.querySelectorAll("tbody tr") ?? []].map((row) => Object.fromEntries(
  [...row.cells].map((cell, index) => [titles[index], cell.textContent.trim()])))"""

# The page asks less often when answers are slow, as they are on a busy machine.
PATIENCE_S = 90


def start_chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in QUIET.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_argument(f"--user-data-dir={profile}")
    options.accept_insecure_certs = True  # each test makes an authority of its own
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script
        self.resize(1280)
        self.set_zone("UTC")

    def resize(self, width, height=900):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def set_zone(self, name):
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": name})

    def open(self, controller, address=""):
        self.driver.get(f"{controller.url}/{address}")

    def address(self):
        return self.run("return location.hash")

    def element(self, selector):
        return self.wait(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def click(self, words):
        self.wait(lambda: self.driver.find_elements(By.LINK_TEXT, words), words)[0].click()

    def type(self, name, text):
        """Replaces what the field holds."""
        field = self.element(f"#{name}")
        self.wait(field.is_displayed)
        self.run("arguments[0].focus(); arguments[0].select()", field)
        field.send_keys(text or "\b")

    def text(self, name="view"):
        """What can be seen in the element with this id, on one line."""
        seen = self.run("const node = document.getElementById(arguments[0]);"
                        "return node?.checkVisibility() ? node.innerText : ''", name)
        return " ".join(seen.split())

    def rows(self, table):
        return self.run(ROWS, table)

    def column(self, table, title):
        return [row[title] for row in self.rows(table)]

    def wait(self, condition, what=None):
        try:
            return wait_for(condition, what, PATIENCE_S, every=0.1)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text('top')}\n{self.text()}") from None

    def wait_text(self, name, words):
        self.wait(lambda: words in self.text(name), f"{words!r} in #{name}")

    def wait_column(self, table, title, cells):
        self.wait(lambda: self.column(table, title) == cells, f"{cells} in #{table}")

    def refresh(self):
        """Has it read again now, as it does when its tab comes back to the front."""
        self.run("document.dispatchEvent(new Event('visibilitychange'))")

    def faults(self):
        """What its scripts have thrown or been forbidden, since this was last asked."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]
