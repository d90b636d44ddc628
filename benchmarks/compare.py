"""Our real-time factor beside the fastest peer's, as a table. `make bench` runs this.

A peer takes part if DRAKE_PYTHON, GAZEBO_PYTHON or GENESIS_PYTHON names the interpreter of its environment.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import harness

_HERE = Path(__file__).resolve().parent
_STEPS_PER_SCAN = round(1 / (harness.LIDAR_HZ * harness.DT))


class Row(NamedTuple):
    label: str
    workload: str
    peer_workload: str
    peers: tuple[str, ...]
    aim: float | None
    scene: str = "room.xml"


ROWS = [
    Row("imu", "imu", "imu", ("drake", "gazebo"), 4),
    Row("lidar", "lidar", "lidar", ("drake", "gazebo"), 2),
    Row("all without pads", "all_but_pads", "all", ("drake", "gazebo"), 2),
    Row("the same, camera carried", "all_but_pads_carried", "all", ("drake", "gazebo"), None),
    Row("all without pads, Panda", "all_but_pads", "all", ("drake",), 3.5, "room_panda.xml"),
    Row("the same, camera carried", "all_but_pads_carried", "all", ("drake",), 3, "room_panda.xml"),
    Row("all with both pads", "all", "all", ("genesis",), 10),
    Row("batch", "batch", "batch", ("genesis",), 8),
    Row("kinematic", "kinematic", "kinematic", ("genesis",), 15),
    Row("elastomer", "elastomer", "elastomer", ("genesis",), 15),
]
# Genesis can only scan on every step. For each workload: itself with no LiDAR, and two that differ by the LiDAR alone.
_GENESIS_PARTS = {"all": ("all_but_lidar", "lidar", "imu"), "batch": ("batch_imu", "batch", "batch_imu")}


def interpreter(peer: str) -> str | None:
    return sys.executable if peer == "sensor_sim" else os.environ.get(f"{peer.upper()}_PYTHON")


def run(peer: str, scene: str, workload: str, seconds: float) -> dict[str, Any]:
    return run_script(peer, f"bench_{peer}.py", scene, workload, f"--seconds={seconds}")


def run_script(peer: str, *arguments: str) -> dict[str, Any]:
    """The JSON line that a script prints in a peer's environment, and whether it compiled any of our kernels."""
    python, environment = str(interpreter(peer)), dict(os.environ)
    command = [python, *arguments]
    if peer == "drake":
        command = ["xvfb-run", "-a", *command, "--renderer=gl"]
    elif peer == "genesis":
        environment["PYOPENGL_PLATFORM"] = "egl"
    elif peer == "gazebo":
        prefix = Path(python).parents[1]
        activate = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done; exec "$@"'
        command = [str(_HERE.parent / "scripts" / "on_loopback"), "bash", "-c", activate, "bash", *command]
        environment |= {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}", "GZ_IP": "127.0.0.1"}
        environment["__EGL_VENDOR_LIBRARY_DIRS"] = "/usr/share/glvnd/egl_vendor.d"
    result = subprocess.run(command, cwd=_HERE, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{result.stderr}\n{peer} failed on {' '.join(arguments)}")
    figures = json.loads(next(line for line in reversed(result.stdout.splitlines()) if line.startswith("{")))
    return figures | {"has_compiled": "Compiling kernels" in result.stderr}


def peer_factor(peer: str, row: Row, seconds: float) -> float:
    if peer == "genesis" and (parts := _GENESIS_PARTS.get(row.peer_workload)):
        step_ms = {part: run(peer, row.scene, part, seconds)["step_ms"] for part in dict.fromkeys(parts)}
        rest_ms, with_scan_ms, without_scan_ms = (step_ms[part] for part in parts)
        return 1e3 * harness.DT / (rest_ms + (with_scan_ms - without_scan_ms) / _STEPS_PER_SCAN)
    return run(peer, row.scene, row.peer_workload, seconds)["rtf"]


def measure(row: Row, seconds: float, repeats: int) -> Sequence[str]:
    """Medians. We and the peers take turns, so that a change in the machine's load falls on all alike."""
    ours, floors = [], []
    theirs: dict[str, list[float]] = {peer: [] for peer in row.peers if interpreter(peer)}
    for _ in range(repeats):
        ours.append(run("sensor_sim", row.scene, row.workload, seconds))
        floors.append(run("sensor_sim", row.scene, "batch_physics" if row.workload == "batch" else "physics", 0.5))
        for peer, factors in theirs.items():
            factors.append(peer_factor(peer, row, seconds))
    factor, start, memory = (
        statistics.median(each[key] for each in ours) for key in ("rtf", "startup_s", "peak_rss_mb")
    )
    floor = statistics.median(each["rtf"] for each in floors)
    medians = {peer: statistics.median(factors) for peer, factors in theirs.items()}
    peers = ", ".join(f"{peer.capitalize()} {median:.3g}" for peer, median in medians.items()) or "not installed"
    ratio = f"{factor / max(medians.values()):.1f}×" if medians else ""
    aim = f"{row.aim}×" if row.aim else ""
    return row.label, f"{factor:.3g}", peers, ratio, aim, f"{floor:.3g}", f"{start:.1f} s", f"{memory:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="by default all")
    parser.add_argument("--seconds", type=float, default=2.0, help="wall time to measure each run for")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - (known := {row.workload for row in ROWS}):
        parser.error(f"no workload {', '.join(unknown)}; there are {', '.join(sorted(known))}")
    rows = [row for row in ROWS if row.workload in arguments.workloads or not arguments.workloads]
    if not (_HERE / "panda_assets").is_dir():
        print("The Panda's rows are left out: docs/performance.md says where its meshes go.", file=sys.stderr)
        rows = [row for row in rows if row.scene == "room.xml"]
    run("sensor_sim", "room.xml", "all", 0.1)  # compiles the kernels, if they are not cached
    table = [
        ("Workload", "sensor_sim", "Peers", "Ratio", "Aim", "Physics alone", "First sample", "Memory"),
        ["---"] * 8,
    ]
    for cells in itertools.chain(table, (measure(row, arguments.seconds, arguments.repeats) for row in rows)):
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
