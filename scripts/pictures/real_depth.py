"""The `d435` preset beside ClearGrasp's recording of bottles: `real_depth.py FOLDER`, with OpenEXR installed.

FOLDER is the data set's `real-val/d435`. The scene is rebuilt from the recording's table and a few of its pixels.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import OpenEXR
from PIL import Image
from scipy.spatial.transform import Rotation

from sensor_sim import Simulation

ROOT, FRAME = Path(__file__).parents[2], "000000080"
ROWS, COLUMNS = np.indices((720, 1280))
RAYS = np.dstack([(COLUMNS - 642) / 921, (ROWS - 359) / 921, np.ones(ROWS.shape)])  # of the colour camera
DEPTH_LENS = {"width": 1280, "height": 720, "fx": 640.0, "xyz": [0, 0, 0]}
PATCHES = {"table": np.s_[480:700, 50:650], "wall": np.s_[10:120, 100:1200]}
LAGS = np.arange(1, 33)


def recorded(folder: Path, kind: str) -> np.ndarray:
    channels = OpenEXR.File(str(folder / f"{FRAME}-{kind}-depth-img.exr"), separate_channels=True).channels()
    depth = next(iter(channels.values())).pixels.astype(float)
    return np.where(depth > 0, depth, np.nan)


def plane(depth: np.ndarray, patch: tuple[slice, slice]) -> np.ndarray:
    """The vector whose product with each of the plane's points is 1."""
    is_valid = np.isfinite(depth[patch])
    return np.linalg.lstsq(RAYS[patch][is_valid], 1 / depth[patch][is_valid])[0]


def scene(depth: np.ndarray) -> str:
    """In the camera's optical frame."""
    table, wall = (plane(depth, patch) for patch in PATCHES.values())
    up = -table / np.linalg.norm(table)

    def above(column: int, row: int, height: float) -> np.ndarray:
        return RAYS[row, column] * (1 - height * np.linalg.norm(table)) / (RAYS[row, column] @ table)

    def text(*vectors: np.ndarray) -> str:
        return " ".join(map(str, np.concatenate(vectors)))

    geoms = [f'<geom type="plane" size="3 3 1" pos="{text(n / (n @ n))}" zaxis="{text(-n)}"/>' for n in (table, wall)]
    bottles = [(foot := above(*pixel, 0), foot + 0.15 * up) for pixel in ((495, 430), (665, 375), (940, 410))]
    for ends in (*bottles, (above(760, 480, 0.025), above(1025, 565, 0.025))):
        geoms.append(f'<geom type="cylinder" size=".027" fromto="{text(*ends)}" material="bottle"/>')
    for kind, size, pixel, color in (
        ("ellipsoid", ".1 .075 .035", (270, 265), 0.15),
        ("box", ".07 .06 .012", (1130, 225), 0.25),
    ):
        place = f'pos="{text(above(*pixel, 0.02))}" zaxis="{text(up)}"'
        geoms.append(f'<geom type="{kind}" size="{size}" {place} rgba="{color} {color} {color} 1"/>')
    return f'<mujoco><asset><material name="bottle"/></asset><worldbody>{"".join(geoms)}</worldbody></mujoco>'


def simulated(model: str, material: str) -> tuple[np.ndarray, np.ndarray]:
    """The measured and the true depth, resampled to the colour camera's pixels as the recording was."""
    rpy = Rotation.from_matrix([[0, -1, 0], [0, 0, -1], [1, 0, 0]]).as_euler("xyz", suppress_warnings=True)
    camera = {"preset": "d435", "channels": "depth", "rpy": rpy.tolist(), "depth": DEPTH_LENS}
    columns, rows = np.rint(640 * RAYS[..., :2] + (639.5, 359.5)).astype(int).transpose(2, 0, 1)
    with TemporaryDirectory() as folder:
        (file := Path(folder, "table.xml")).write_text(model)
        parameters = {"world": {"file": str(file)}, "materials": {"bottle": {"material": material}}}
        with Simulation.from_parameters(parameters | {"sensors": {"camera": camera}}) as simulation:
            measured, true = (
                simulation.sensors["camera"].capture(truth=each).data.numpy().depth[0] for each in (False, True)
            )
    return measured[rows, columns].round(3), true[rows, columns]


def roughness(depth: np.ndarray, patch: tuple[slice, slice]) -> tuple[float, np.ndarray]:
    """The deviation from a plane [m], and its correlation at `LAGS`, as the mean of that along rows and columns."""
    errors = depth[patch] - 1 / (RAYS[patch] @ plane(depth, patch))
    products = [[np.nanmean(each[lag:] * each[:-lag]) for lag in LAGS] for each in (errors, errors.T)]
    return np.nanstd(errors), np.mean(products, axis=0) / np.nanvar(errors)


def main(folder: Path) -> None:
    real = {kind: recorded(folder, kind) for kind in ("opaque", "transparent")}
    model = scene(real["opaque"])
    (opaque, truth), (glass, _) = simulated(model, "diffuse"), simulated(model, "glass")
    bottles = truth < simulated(model.replace('size=".027"', 'size="1e-6"'), "diffuse")[1] - 1e-4
    sources = {
        "recorded": (
            *real.values(),
            np.asarray(Image.open(folder / f"{FRAME}-mask.png").convert("L")) > 0,
            real["opaque"],
        ),
        "simulated": (opaque, glass, bottles, truth),
    }
    figure, grid = plt.subplots(2, 2, figsize=(9.6, 5.8), layout="constrained")
    for axes, depth, title in zip(grid[0], (opaque, glass), ("opaque", "glass"), strict=True):
        axes.set(title=f"simulated, with {title} bottles (black: holes)", xticks=[], yticks=[], facecolor="black")
        axes.imshow(depth, cmap="turbo", vmin=0.35, vmax=1, interpolation="nearest")
    for place, (name, (solid, clear, mask, front)) in enumerate(sources.items()):
        for (surface, patch), style in zip(PATCHES.items(), ("-", "--"), strict=True):
            deviation, correlations = roughness(clear, patch)
            grid[1, 0].plot(LAGS, correlations, style, color=f"C{place}", label=f"{name} {surface}")
            print(
                name,
                surface,
                f"{np.nanmedian(clear[patch]):.2f} m, σ {1e3 * deviation:.2f} mm",
                correlations[[0, 7, 15]],
            )
        shares = [np.isnan(solid), np.isnan(clear), np.isnan(clear[mask]), (clear > front + 0.01)[mask]]
        bars = grid[1, 1].bar(np.arange(4) + 0.4 * place - 0.2, [100 * each.mean() for each in shares], 0.4, label=name)
        grid[1, 1].bar_label(bars, fmt="%.1f")
    grid[1, 0].set(xlabel="pixels apart", ylabel="correlation of the noise")
    grid[1, 1].set_xticks(range(4), ["holes,\nopaque", "holes,\nwith glass", "glass:\nholes", "glass:\nseen through"])
    grid[1, 1].set(ylabel="% of the pixels", ylim=(0, 58))
    for axes in grid[1]:
        axes.legend()
    figure.canvas.draw()
    Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB").save(
        ROOT / "docs/images/real_depth.jpg", quality=88
    )


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"font.size": 10, "figure.dpi": 90})
    main(Path(sys.argv[1]))
