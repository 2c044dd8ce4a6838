import contextlib
import functools
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


# Playwright keeps an event loop running in this thread, which other modules' tests must not find there.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, [os.environ.get("CHROMIUM", ""), *BROWSERS])), None)
    if path is None:
        pytest.fail("Chromium is missing: `./run test` installs it, or CHROMIUM names it", pytrace=False)
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as chromium,
    ):
        yield chromium


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.troubles, page.asked_for = [], []
    page.on("pageerror", lambda error: page.troubles.append(str(error)))
    page.on("console", lambda message: message.type == "error" and page.troubles.append(message.text))
    page.on("request", lambda request: page.asked_for.append(request.url))
    return page


@pytest.fixture
def page(tab):
    """A test fails if a script does, if a file is missing, or if anything is asked of another host."""
    tab.set_viewport_size({"width": 1200, "height": 800})
    tab.emulate_media(color_scheme="light")
    tab.troubles.clear()
    tab.asked_for.clear()
    yield tab
    assert tab.troubles == []
    assert [url for url in tab.asked_for if not url.startswith(("file://", "http://127.0.0.1:"))] == []


@pytest.fixture
def serve():
    """Serves a folder on loopback, and gives its address."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with contextlib.ExitStack() as stack:

        def start(folder):
            handler = functools.partial(Quiet, directory=folder)
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start
