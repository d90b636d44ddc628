"""The gel presets beside images of their devices: `real_gels.py FOLDER`, where FOLDER has gs_sdk and tacto in it."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from touch import pressed, save, show

BALL_IMAGE, BALL_COLUMN = "gs_sdk/assets/ball_image.png", 190
UNTOUCHED = {
    "gelsight_mini": "gs_sdk/examples/data/background.png",
    "digit": "tacto/examples/conf/bg_digit_240_320.jpg",
}
BALL = '<geom size=".003175" pos=".00177 .00104 .003175"/>'  # 6.35 mm across, where the recording has it


def picture(preset: str, gel_height: float) -> np.ndarray:
    keys = {"preset": preset, "marker_radius": 0, "xyz": [0, 0, gel_height]}
    return pressed(BALL, {"gel": keys})["gel"].color[0]


def plot_column(axes: plt.Axes, real: np.ndarray, ours: np.ndarray, column: int, title: str) -> None:
    for image, style in ((real, "-"), (ours, "--")):
        for levels, color in zip(image[:, column - 3 : column + 4].mean(axis=1).T, "rgb", strict=True):
            axes.plot(levels, style, color=color, linewidth=1.2)
    axes.set(title=title, xlabel="row", ylabel="level", ylim=(0, 260))


def main(folder: Path) -> None:
    def read(name: str) -> np.ndarray:
        return np.asarray(Image.open(folder / name).convert("RGB"), float)

    figure, grid = plt.subplots(2, 3, figsize=(10.5, 5.6), layout="constrained")
    for (above, below), (preset, file) in zip(grid.T, UNTOUCHED.items(), strict=False):
        real, ours = read(file), picture(preset, -0.001)
        show(above, ours, f"simulated {preset}")
        plot_column(below, real, ours, real.shape[1] // 2, "middle column (dashed: simulated)")
        print(preset, real.mean(axis=(0, 1)), ours.mean(axis=(0, 1)), "rms", np.sqrt(np.mean((real - ours) ** 2)))
    ours = picture("gelsight_mini", 0.00084)
    show(grid[0, 2], ours, "gelsight_mini under a ball")
    plot_column(grid[1, 2], read(BALL_IMAGE), ours, BALL_COLUMN, "through the ball")
    save(figure, "real_gels.jpg")


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"font.size": 10, "figure.dpi": 90})
    main(Path(sys.argv[1]))
