"""A turning camera in an SDF world, beside Gazebo in the same world: CPU time and peak memory, as a table.

python benchmarks/worlds.py                                   # our warehouse
python benchmarks/worlds.py house.world --at 0 1 1.2          # any world, with the rig at that place
python benchmarks/worlds.py house.world --pictures out        # and both simulators' frames, Gazebo's below ours
python benchmarks/worlds.py house.world --pictures out --view 0 1 1.2 0 0 3.14    # only pictures and depth, from there

Gazebo takes part if GAZEBO_PYTHON names the interpreter of its environment.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import compare
import numpy as np
import world_rig as rig
from PIL import Image

from sensor_sim.base.share import SHARE_DIRECTORY

WORKLOADS = {"physics": "IMU alone", "camera": "RGB-D, no shadows", "rig": "RGB-D with shadows, LiDAR and IMU"}
_PEERS = ("sensor_sim", "gazebo")


def _set(parent: ET.Element, path: str, text: str) -> None:
    for tag in path.split("/"):
        parent = found if (found := parent.find(tag)) is not None else ET.SubElement(parent, tag)
    parent.text = text


def _rewrite(source: Path, target: Path, has_shadows: bool, is_still: bool) -> None:
    """Change only what keeps the two simulators from doing the same work."""
    tree = ET.parse(source)
    for parent in list(tree.iter()):
        parent[:] = [child for child in parent if child.tag not in ("plugin", "sensor", "gui")]
    for inertia in tree.iter("inertia"):  # Gazebo refuses a world with an impossible inertia, even in a static model.
        least, middle, most = sorted(float(inertia.findtext(tag) or 1) for tag in ("ixx", "iyy", "izz"))
        if least + middle < most:
            inertia.clear()
            for tag in ("ixx", "iyy", "izz"):
                _set(inertia, tag, str(most))
    for light in () if has_shadows else tree.iter("light"):
        _set(light, "cast_shadows", "false")
    for model in tree.iter("model") if is_still else ():  # Gazebo's first good frame comes after things have moved.
        _set(model, "static", "true")
    for world in tree.iter("world"):
        _set(world, "scene/shadows", str(has_shadows).lower())
        _set(world, "physics/real_time_factor", "0")
    tree.write(target)


def copy_world(
    world: Path, model_paths: list[Path], folder: Path, has_shadows: bool, is_still: bool = False
) -> tuple[Path, list[Path]]:
    """The one copy that both simulators load, and its model paths. All but the SDF files are links."""

    def copy(source: str, target: str) -> None:
        if source.endswith(".sdf"):
            _rewrite(Path(source), Path(target), has_shadows, is_still)
        else:
            os.symlink(source, target)

    copies = [folder / str(number) / path.name for number, path in enumerate(model_paths)]
    for path, target in zip(model_paths, copies, strict=True):
        shutil.copytree(path, target, copy_function=copy)
    (folder / "world").mkdir()
    for neighbor in world.parent.iterdir():
        (folder / "world" / neighbor.name).symlink_to(neighbor)
    _rewrite(world, file := folder / "world" / f"{folder.name}.sdf", has_shadows, is_still)
    return file, [*copies, *(each.parent for each in copies)]  # The parents serve `file://models/…`.


def run(peer: str, job: rig.Job) -> dict[str, Any]:
    arguments = (peer, f"world_{peer}.py", json.dumps(job._asdict()))
    figures = compare.run_script(*arguments)
    return compare.run_script(*arguments) if figures["has_compiled"] and not job.views else figures


def join_pictures(folder: Path, peers: list[str], file: Path) -> None:
    count = len(list(folder.glob(f"{peers[0]}_*.ppm")))
    sheet = Image.new("RGB", (count * rig.WIDTH, len(peers) * rig.HEIGHT))
    for row, peer in enumerate(peers):
        for column in range(count):
            sheet.paste(Image.open(folder / f"{peer}_{column}.ppm"), (column * rig.WIDTH, row * rig.HEIGHT))
    file.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(file)


def compare_depth(job: rig.Job) -> None:
    """Every pixel counts. One in which neither simulator sees anything agrees."""
    for number, view in enumerate(job.views):
        depths = (np.fromfile(job.depth_file(peer, number), np.float32) for peer in _PEERS)
        ours, theirs = (np.nan_to_num(depth, nan=0, posinf=0, neginf=0) for depth in depths)
        agrees, is_seen = np.mean(np.abs(ours - theirs) <= 0.01), np.mean(theirs > 0)
        print(f"from {view}: depth is within 1 cm in {agrees:.2%} of the pixels; Gazebo has one in {is_seen:.0%}")


def check_rates(peer: str, rates: dict[str, float], job: rig.Job) -> None:
    """A simulator that left out messages has not done the work."""
    if any(abs(rates.get(kind, 0) / rate - 1) > 0.15 for kind, rate in job.rates.items()):
        raise SystemExit(f"{peer} sent messages at {rates} Hz, and not at {job.rates}")


def medians(runs: dict[str, list[dict[str, Any]]], key: str) -> dict[str, float]:
    return {peer: statistics.median(each[key] for each in figures) for peer, figures in runs.items()}


def cells(cores: dict[str, float], physics: dict[str, float], memory: dict[str, float]) -> list[str]:
    """`physics` has the cores that each needs with an IMU alone, if that was measured before."""
    sensing = {peer: cores[peer] - floor for peer, floor in physics.items()}
    return [
        *(f"{cores[peer]:.2f}" if peer in cores else "" for peer in _PEERS),
        *(f"{each['gazebo'] / each['sensor_sim']:.1f}×" if len(each) == 2 else "" for each in (cores, sensing)),
        *(f"{memory[peer]:.0f} MB" if peer in memory else "" for peer in _PEERS),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", type=Path, nargs="?", default=SHARE_DIRECTORY / "config" / "models" / "warehouse.sdf")
    parser.add_argument("--model-path", type=Path, action="append", help="by default a `models` folder beside or above")
    parser.add_argument("--at", type=float, nargs=3, default=[0.0, 0.0, 1.2], metavar=("X", "Y", "Z"))
    parser.add_argument("--workload", choices=WORKLOADS, action="append", help="by default all")
    parser.add_argument("--only", choices=_PEERS, help="leave the other simulator out")
    parser.add_argument("--seconds", type=float, default=4.0, help="simulated time of the one turn that is measured")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--pictures", type=Path, metavar="DIR")
    parser.add_argument("--view", type=float, nargs=6, action="append", default=[], help="x y z roll pitch yaw")
    arguments = parser.parse_args()
    world = arguments.world.resolve()
    peers = [peer for peer in _PEERS if compare.interpreter(peer) and arguments.only in (None, peer)]
    if not world.is_file():
        parser.error(f"{world} is not a file")
    if not peers:
        parser.error("set GAZEBO_PYTHON")
    if arguments.view and not arguments.pictures:
        parser.error("--view needs --pictures")
    if arguments.seconds < 1:
        parser.error("--seconds is at least 1")
    nearby = [folder / "models" for folder in world.parents[:3] if (folder / "models").is_dir()][:1]
    model_paths = [path.resolve() for path in arguments.model_path or nearby]
    if not arguments.view:
        print("| World | Workload | Our cores | Gazebo's | Ratio | Less physics | Our memory | Gazebo's |")
        print("|---" * 8 + "|")
    physics: dict[str, float] = {}
    for workload in arguments.workload or (["rig"] if arguments.view else WORKLOADS):
        with tempfile.TemporaryDirectory() as folder:
            file, paths = copy_world(world, model_paths, Path(folder), workload == "rig", is_still=bool(arguments.view))
            job = rig.Job(
                str(file), list(map(str, paths)), workload, arguments.at, arguments.seconds, arguments.view, folder
            )
            runs: dict[str, list[dict[str, Any]]] = {peer: [] for peer in peers}
            for peer in peers * arguments.repeats:  # They take turns, so that a change of load falls on both.
                runs[peer].append(run(peer, job))
                if not job.views:
                    check_rates(peer, runs[peer][-1]["rates"], job)
            if arguments.pictures and "color" in job.rates:
                join_pictures(Path(folder), peers, arguments.pictures / f"{world.stem}_{workload}.png")
            if job.views and len(peers) == 2:
                compare_depth(job)
        if not job.views:
            cores, memory = medians(runs, "cores"), medians(runs, "peak_rss_mb")
            print("|", " | ".join([world.stem, WORKLOADS[workload], *cells(cores, physics, memory)]), "|", flush=True)
            physics = cores if workload == "physics" else physics


if __name__ == "__main__":
    main()
