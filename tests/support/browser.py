"""Headless Chromium, from the programs on PATH, for pages that are files on this machine."""

import os
import shutil

from selenium import webdriver

from tests.support.tools import missing

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def chromium(width, height):
    """Return a driver that keeps the console's messages. With explicit paths it fetches nothing."""
    browser, driver = (
        shutil.which(name) or missing(f"the program {name}")
        for name in ("chromium", "chromedriver")
    )
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in (*_FLAGS, f"--window-size={width},{height}"):
        options.add_argument(flag)
    if os.geteuid() == 0:  # Chromium's sandbox refuses to start as root.
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
