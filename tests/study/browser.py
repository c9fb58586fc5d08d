"""Drives headless Chromium over a pipe, with the DevTools protocol."""

import json
import os
import select
import subprocess
from contextlib import contextmanager

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-features=BackForwardCache",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
PATIENCE = 120


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._calls, self._session = process, b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            piece = os.read(self._process.stdout.fileno(), 2**20)
            assert piece, "Chromium has ended"
            self._unread += piece
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def _heard(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def open(self, path, width=1280, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self._load("Page.navigate", url="about:blank")  # Opening the same page again would keep its choices.
        self._load("Page.navigate", url=path.as_uri())

    def back(self):
        """Go to the page that was opened before this one."""
        history = self.call("Page.getNavigationHistory")
        self._load(
            "Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 2]["id"]
        )

    def _load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while not self._heard("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, id):
        return self.evaluate(f"document.getElementById({id!r}).innerText")

    def enter(self, id, text):
        """Pick the option that starts with a text, or type it."""
        self.evaluate(
            f"""{{ const field = document.getElementById({id!r}), text = {json.dumps(text)};
            field.value = field.options ? [...field.options].find(o => o.text.startsWith(text)).value : text;
            field.dispatchEvent(new Event("input", {{bubbles: true}})); }}"""
        )

    @property
    def complaints(self):
        """Everything that reached the console, and any dialog."""
        return self._heard(
            "Log.entryAdded",
            "Runtime.exceptionThrown",
            "Runtime.consoleAPICalled",
            "Page.javascriptDialogOpening",
        )

    @property
    def requests(self):
        """The address of each request, less the pictures inside the page."""
        urls = [event["request"]["url"] for event in self._heard("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]


@contextmanager
def open_tab(program, profile):
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
    command += [*FLAGS, *as_root, f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
