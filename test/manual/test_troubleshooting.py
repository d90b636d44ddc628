"""The troubleshooting page quotes messages that the product really has."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def texts_in_source():
    """Every string that is written in the package, with a gap for each value of an f-string."""
    for file in (ROOT / "sensor_sim").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.JoinedStr):
                yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def test_every_quoted_message_is_in_the_source():
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    quoted = [
        text for row in re.findall(r"^\|(.*)", page, re.MULTILINE) for text in re.findall("`(.*?)`", row.split("|")[0])
    ]
    messages = [text for text in quoted if text.count(" ") >= 2 and not text.startswith("ros2 ")]
    source = "\n".join(texts_in_source())
    assert len(messages) > 30
    assert [text for text in messages if not re.search(".+".join(map(re.escape, text.split("…"))), source)] == []
