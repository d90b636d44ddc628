"""Headless Chromium, driven as a user would through its DevTools protocol."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from view_kit import PATIENCE, wait_for
from websockets.sync.client import connect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = """--headless --no-first-run --disable-quic --disable-background-networking --disable-component-update
--disable-sync --disable-extensions --use-angle=swiftshader --enable-unsafe-swiftshader --hide-scrollbars
--no-proxy-server --remote-debugging-port=0""".split()  # noqa: SIM905
# With no graphics card, drawing is nearly all that a page costs. So it draws only for a screenshot.
DRAW_ON_REQUEST = """
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...all) { if (window.mayDraw) draw.apply(this, all); };
}"""
STEADY_BOX = """async (element) => {
  if (!element) return null;
  element.scrollIntoView({ block: "center" });
  const before = element.getBoundingClientRect();
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const { x, y, width, height } = element.getBoundingClientRect();
  const isOnTop = element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  return isOnTop && y === before.y && [x, y, width, height];
}"""
DRAW_A_FRAME = """new Promise((done) => {
  window.mayDraw = true;
  __viserMutable.requestRender();
  requestAnimationFrame(() => requestAnimationFrame(done));
})"""


@contextlib.contextmanager
def open_chromium(width, height):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([CHROMIUM, *flags, "about:blank"], start_new_session=True, **quiet)
        try:
            file = Path(profile, "DevToolsActivePort")
            wait_for(lambda: file.exists() and len(file.read_text().split()) == 2, "Chromium to start")
            port, path = file.read_text().split()
            with connect(f"ws://127.0.0.1:{port}{path}", max_size=None, ping_interval=None, proxy=None) as socket:
                yield Tab(socket, width, height)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Tab:
    def __init__(self, socket, width, height):
        self._socket, self._numbers, self._session, self.errors = socket, itertools.count(1), {}, []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        self.call("Runtime.enable")
        self.call("Page.enable")
        self.call("Page.addScriptToEvaluateOnNewDocument", source=DRAW_ON_REQUEST)
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def call(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters, **self._session}))
        while (answer := json.loads(self._socket.recv(PATIENCE))).get("id") != number:
            if answer.get("method") == "Runtime.exceptionThrown":
                self.errors.append(answer["params"]["exceptionDetails"])
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def until(self, script):
        return wait_for(lambda: self.evaluate(script), script)

    def visit(self, address):
        self.call("Page.navigate", url=address)

    def open_view(self, address, sharpness=1.0):
        """viser warns that this browser draws with no graphics card. That notice is closed."""
        self.visit(f"{address}/?fixedDpr={sharpness}")
        self.until(f"location.origin === {json.dumps(address)} && document.querySelector('.clock')?.textContent")
        self.evaluate("document.querySelectorAll('[role=alert] button').forEach((button) => button.click())")

    def text(self, selector="body"):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.innerText ?? ''")

    def seconds(self):
        return float(self.text(".clock b").removesuffix(" s"))

    def box(self, element):
        """Its left, top, width and height, once it is there, stands still and is not covered."""
        return self.until(f"({STEADY_BOX})({element})")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button="left", clickCount=1, **more)

    def click(self, element, share_across=0.5):
        left, top, width, height = self.box(element)
        for kind in ("Pressed", "Released"):
            self.mouse(kind, left + share_across * width, top + height / 2)

    def press(self, label):
        self.click(with_text("button", label))

    def key(self, kind, name, **more):
        self.call("Input.dispatchKeyEvent", type=f"key{kind}", key=name, code=name, **more)

    def fill(self, label, text):
        self.until(f"((e) => e && (e.focus(), e.select(), document.activeElement === e))({field(label)})")
        self.call("Input.insertText", text=text)
        self.evaluate("document.activeElement.blur()")

    def screenshot(self):
        self.evaluate(DRAW_A_FRAME)
        picture = base64.b64decode(self.call("Page.captureScreenshot")["data"])
        self.evaluate("window.mayDraw = false")
        return picture


def with_text(selector, text):
    return f"[...document.querySelectorAll('{selector}')].find((e) => e.textContent.trim() === {json.dumps(text)})"


def field(label):
    return f"{with_text('label', label)}?.closest('div:has(input)').querySelector('input')"
