"""Makes docs/images/real_color.jpg from the folder that benchmarks/detector.py has filled: views, and what is found.

python scripts/pictures/real_color.py FOLDER
"""

import json
import sys
from pathlib import Path

from PIL import Image, ImageDraw

ROOT = Path(__file__).resolve().parents[2]
COLUMNS = {"raycast": "raycast", "indirect_light": "antialiasing and indirect_light", "gazebo": "Gazebo"}
VIEWS, SIZE, LEAST_SCORE = (0, 15, 30), (400, 300), 0.7


def panel(file: Path, title: str) -> Image.Image:
    with Image.open(file) as whole:
        image, scale = whole.resize(SIZE), SIZE[0] / whole.width
    draw = ImageDraw.Draw(image)
    for finding in json.loads(file.with_suffix(".json").read_text()):
        if finding["score"] >= LEAST_SCORE:
            draw.rectangle(box := [scale * edge for edge in finding["box"]], outline="red")
            draw.text((box[0] + 2, box[1]), finding["class"], "red", font_size=11)
    draw.text((6, SIZE[1] - 22), title, "white", font_size=15, stroke_width=2, stroke_fill="black")
    return image


if __name__ == "__main__":
    sheet = Image.new("RGB", (len(COLUMNS) * SIZE[0], len(VIEWS) * SIZE[1]))
    for row, view in enumerate(VIEWS):
        for column, (name, title) in enumerate(COLUMNS.items()):
            sheet.paste(panel(Path(sys.argv[1], name, f"{view}.png"), title), (column * SIZE[0], row * SIZE[1]))
    sheet.save(ROOT / "docs/images/real_color.jpg", quality=75)
