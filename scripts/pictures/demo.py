"""Makes docs/images/demo.png: the demo's page in headless Chromium, stepped to where the pad presses on the block.

The table's costs are wall times, so run this on an idle machine.
"""

import io
import sys
import time
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "test/browser"))

from chromium_kit import open_chromium  # noqa: E402
from view_kit import program, wait_for  # noqa: E402

SECONDS = 8  # The pad is then on the block.
SETTLING = 20  # A browser with no graphics card may need this many seconds to show the last frame.


def main():
    arguments = "run", ROOT / "config/demo.yaml", "--ros-args", "-p", "start_paused:=true"
    with program(*arguments) as (process, address), open_chromium(1600, 940) as tab:
        tab.open_view(address)
        start = tab.seconds()
        tab.fill("Step [ms]", "1000")
        for second in range(1, SECONDS + 1):
            tab.press("Step")
            wait_for(lambda second=second: tab.seconds() >= start + second, "the step")
        tab.mouse("Moved", 800, 10)
        time.sleep(SETTLING)
        picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
        process.terminate()
        process.wait()
    picture.save(ROOT / "docs/images/demo.png", optimize=True)


if __name__ == "__main__":
    main()
