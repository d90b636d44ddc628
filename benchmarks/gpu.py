"""`device: cuda`: `python gpu.py room_panda.xml [SENSOR ...]` prints a JSON line for each sensor.

A capture's time runs from the bodies' poses on the host to finished tensors on the GPU, so it includes the scene's
update but not physics. The real-time factor includes both. Each environment's arm moves in its own way. The same batch
then runs on the CPU, and the last samples of the two are compared.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import harness
import numpy as np
import torch
from bench_sensor_sim import SENSORS as CPU_SENSORS
from bench_sensor_sim import go_home

import sensor_sim

_CAPTURES = 12
_TOLERANCES = {"ranges": 1e-3, "depth": 1e-3, "color": 4}  # in metres, and in levels of 255
_FACING_THE_ARM = {"xyz": [1.2, 0, 0.8], "rpy": [0, 0.2, np.pi], "rate": 100}
_DEPTH = {"type": "lidar", "pattern": "camera", "rings": 96, "columns": 128, "distance": "z", "rolling": False}
_CAMERA = {"type": "camera", "width": 128, "height": 96} | _FACING_THE_ARM
SENSORS: dict[str, dict[str, Any]] = {
    "depth_lidar": _DEPTH | _FACING_THE_ARM | {"points_frame": "none"},
    "depth_camera": _CAMERA | {"channels": "depth"},
    "camera": _CAMERA | {"shadows": False},
    "shadowed_camera": _CAMERA | {"shadows": True},
    "pathtrace_camera": _CAMERA | {"renderer": "pathtrace", "samples": 4, "shadows": True},
    "small_lidar": CPU_SENSORS["small_lidar"],
    "lidar": CPU_SENSORS["lidar"],
    "noisy_lidar": CPU_SENSORS["lidar"] | {"noise": 0.01, "dropout_probability": 0.01},
}


def capture(scene: Path, keys: dict[str, Any], device: str, n_envs: int) -> tuple[dict[str, float], dict[str, Any]]:
    """The timings, and those of the last sample's tensors that are compared."""
    parameters = {"device": device, "memory_limit": 1e11, "world": {"file": str(scene)}, "sensors": {"sensor": keys}}
    with sensor_sim.Simulation.from_parameters(parameters, n_envs) as sim:
        home = go_home(sim)
        swings = np.random.default_rng(0).uniform(-1, 1, (n_envs, len(home)))
        sim.command(position={joint: home[joint] + swing for joint, swing in zip(home, swings.T, strict=True)})
        costs, delivered_at = [], []
        while len(costs) < _CAPTURES:
            for sample in sim.step():
                costs.append(sim.sensors["sensor"].cost)
                delivered_at.append(time.perf_counter())
                data = sample.data
    least, median, most = np.percentile(1e3 * np.diff(costs), [0, 50, 100])
    timings = {
        "first_capture_s": costs[0],
        "capture_ms": median,
        "least_ms": least,
        "most_ms": most,
        "real_time_factor": 1 / keys["rate"] / np.median(np.diff(delivered_at)),
    }
    tensors = {name: tensor for name, tensor in data._asdict().items() if name in _TOLERANCES}
    return {f"{device}_{name}": value for name, value in timings.items()}, tensors


def share_that_differs(on_gpu: torch.Tensor, on_cpu: torch.Tensor, tolerance: float) -> float:
    agrees = torch.isclose(on_gpu.cpu().float(), on_cpu.float(), rtol=0, atol=tolerance, equal_nan=True)
    return int((~agrees).sum()) / agrees.numel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("sensors", nargs="*", default=list(SENSORS), help=", ".join(SENSORS))
    parser.add_argument("--envs", type=int, default=1024)
    arguments = parser.parse_args()
    for name in arguments.sensors:
        gpu_timings, on_gpu = capture(arguments.scene, SENSORS[name], "cuda", arguments.envs)
        cpu_timings, on_cpu = capture(arguments.scene, SENSORS[name], "cpu", arguments.envs)
        distances = on_gpu["ranges" if "ranges" in on_gpu else "depth"]
        harness.emit(
            gpu=torch.cuda.get_device_name() if distances.is_cuda else "simulator",
            scene=arguments.scene.name,
            sensor=name,
            n_envs=arguments.envs,
            million_rays_a_second=distances.numel() / gpu_timings["cuda_capture_ms"] / 1e3,
            **gpu_timings,
            **cpu_timings,
            **{f"{key}_differing": share_that_differs(on_gpu[key], on_cpu[key], _TOLERANCES[key]) for key in on_gpu},
        )


if __name__ == "__main__":
    main()
