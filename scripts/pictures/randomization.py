"""Makes docs/images/randomization.jpg: the first images of examples/dataset.yaml, with the objects' boxes."""

from pathlib import Path

from PIL import Image, ImageDraw

from sensor_sim import Simulation, messages

ROOT = Path(__file__).resolve().parents[2]
COLUMNS, ROWS, WIDTH, HEIGHT = 4, 3, 320, 240

sheet = Image.new("RGB", (COLUMNS * WIDTH, ROWS * HEIGHT))
with Simulation.from_file(ROOT / "examples" / "dataset.yaml") as sim:
    for place in range(COLUMNS * ROWS):
        (sample,) = sim.step(round(0.1e9 / sim.step_ns))
        image = Image.fromarray(sample.data.color[0].numpy())
        ((output, data),) = sim.sensors["cam"].encode(sample, ["detections/boxes"])
        for detection in messages.deserialize(data, output.type).detections:
            if detection.id in sim.config.objects:
                box, centre = detection.bbox, detection.bbox.center.position
                corners = [(centre.x + sign * box.size_x / 2, centre.y + sign * box.size_y / 2) for sign in (-1, 1)]
                ImageDraw.Draw(image).rectangle(corners, outline="yellow", width=3)
        sheet.paste(image.resize((WIDTH, HEIGHT)), (place % COLUMNS * WIDTH, place // COLUMNS * HEIGHT))
        sim.reset()
sheet.save(ROOT / "docs" / "images" / "randomization.jpg", quality=85)
