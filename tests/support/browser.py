"""Drive headless Chromium over its DevTools pipe."""

import contextlib
import json
import os
import select
import signal
import subprocess

from support.tools import tool

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


class Page:
    def __init__(self, process):
        self._process, self._buffer, self._count, self._session = process, b"", 0, {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.send("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def _next(self):
        while b"\0" not in self._buffer:
            assert select.select([self._process.stdout], [], [], 90)[0], "the browser hangs"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "the browser ended"
            self._buffer += chunk
        message, _, self._buffer = self._buffer.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self._next()).get("id") != self._count:
            pass
        return reply["result"]

    def open(self, path, address="", width=1200, height=900, scripts=True, scheme="light"):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.send("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.send(
            "Emulation.setEmulatedMedia",
            features=[{"name": "prefers-color-scheme", "value": scheme}],
        )
        # An address that differs only in its fragment would load nothing.
        self._load("Page.navigate", url="about:blank")
        self._load("Page.navigate", url=path.as_uri() + address)
        self.send("Page.resetNavigationHistory")  # A full history loses steps of this page.

    def reload(self):
        self._load("Page.reload")

    def _load(self, method, **params):
        self.events.clear()
        self.send(method, **params)
        while not self.seen("Page.loadEventFired"):
            self._next()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        result = self.send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def visible(self, selector):
        """The text of each matching element that is on show."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => e.textContent)")

    def text(self, selector):
        """As the one matching element that is on show is laid out, with its line breaks."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        (text,) = self.value(f"{found}.filter(e => e.checkVisibility()).map(e => e.innerText)")
        return text

    def navigate(self, script):
        """Run a script that changes the address, and wait until the page has followed."""
        self.value(
            "new Promise(done => { addEventListener('hashchange', () => done(), {once: true}); "
            f"{script} }})"
        )

    def go(self, address):
        self.navigate(f"location.hash = {json.dumps(address)}")

    def type(self, text):
        """Into the element that has the focus."""
        self.send("Input.insertText", text=text)

    def choose(self, name, option):
        self.value(
            f"(e => {{ e.value = {json.dumps(option)}; "
            "e.dispatchEvent(new Event('change', {bubbles: true})) })"
            f"(document.querySelector('.view:not([hidden]) [name={name}]'))"
        )

    def press(self, selector, key):
        self.value(f"document.querySelector({json.dumps(selector)}).focus()")
        text = {"text": "\r"} if key == "Enter" else {}
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, **text)
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key)


@contextlib.contextmanager
def browser(profile):
    argv = [
        tool("chromium", "chromium-browser", "google-chrome"),
        *_FLAGS.split(),
        f"--user-data-dir={profile}",
    ]
    argv += ["--no-sandbox"] * (os.geteuid() == 0)
    # Chromium reads descriptor 3 and writes 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *argv]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(shell, start_new_session=True, **pipes) as process:
        try:
            yield Page(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
