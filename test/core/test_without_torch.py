"""What a start imports: torch only once something needs a tensor."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from core_models import GLIDER

from sensor_sim import SensorModel
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.compute.tensors import is_tensor, numpy_dtype
from sensor_sim.plugin import registry
from sensor_sim.sensors.gnss import Gnss
from sensor_sim.sensors.odometry import Odometry

CONFIG = SHARE_DIRECTORY / "config"
WITHOUT_TORCH = """
import sys, traceback
sys.addaudithook(lambda event, values: event == "import" and values[0].startswith("torch") and refuse())
def refuse():
    traceback.print_stack()
    raise ImportError("torch was imported")
from sensor_sim.cli import main; main()
"""
FAULTS = {
    "jolt": {"sensor": "imu", "type": "spike", "start": 0.0, "probability": 1.0, "size": 1.0},
    "mud": {"sensor": "lidar", "type": "blocked", "start": 0.0, "sector_deg": [0, 30], "smear": 2},
}


def run(*arguments, folder):
    result = subprocess.run([sys.executable, "-c", *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0 and "torch" not in result.stderr, result.stderr
    return result.stdout


def test_record_needs_no_torch_with_the_demos_sensors_and_faults(tmp_path):
    more = {"faults": FAULTS, "sensors": {"sky": {"type": "gnss", "occlusion": True, "rate": 10}}}
    (tmp_path / "faults.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": more}}))
    run(
        WITHOUT_TORCH, "record", CONFIG / "demo.yaml", "faults.yaml", "--duration=0.25", "--output=bag", folder=tmp_path
    )
    assert (tmp_path / "bag" / "metadata.yaml").is_file()


@pytest.mark.rclpy
def test_the_node_needs_no_torch(tmp_path):
    pytest.importorskip("rclpy")
    run(WITHOUT_TORCH, "run", CONFIG / "rover.yaml", "--duration=0.25", "--record=bag", folder=tmp_path)
    assert (tmp_path / "bag" / "metadata.yaml").is_file()


def test_init_check_and_rviz_need_no_torch(tmp_path):
    commands = [
        ["init", str(next(CONFIG.glob("models/rover*"))), "--output=rig.yaml"],
        ["check", "rig.yaml"],
        ["rviz", "rig.yaml", "--output=rig.rviz"],
    ]
    program = WITHOUT_TORCH.replace("main; main()", f"app\nfor each in {commands}: app(each, standalone_mode=False)")
    run(program, folder=tmp_path)
    assert (tmp_path / "rig.rviz").is_file()


def test_a_program_loads_torch_with_its_first_tensor(tmp_path):
    program = """
import sys, sensor_sim
with sensor_sim.Simulation.from_parameters({"sensors": {"imu": {"type": "imu"}}}) as sim:
    sample = sim.step()[-1]
    print("torch" in sys.modules, type(sample.data.linear_acceleration), "torch" in sys.modules)
"""
    assert run(program, folder=tmp_path).strip() == "False <class 'torch.Tensor'> True"


def test_plug_ins_still_see_torchs_dtypes_and_may_give_either_kind():
    assert SensorModel.dtype is torch.float32
    assert numpy_dtype(torch.int16) == numpy_dtype(np.int16) == numpy_dtype(np.dtype("int16")) == np.int16
    assert is_tensor(torch.zeros(1)) and not is_tensor(np.zeros(1))


@pytest.mark.parametrize(
    ("kind", "field", "dtype"),
    [
        ("camera", "segmentation", torch.int32),
        ("contact", "in_contact", torch.bool),
        ("contact_probe", "touching", torch.bool),
        ("optical_tactile", "color", torch.uint8),
        ("tactile_array", "slipping", torch.bool),
    ],
)
def test_a_built_in_types_dtypes_read_as_torchs(kind, field, dtype):
    assert registry.find_by_name(kind).dtype[field] is dtype


@pytest.mark.parametrize(("parent", "field"), [(Gnss, "east_north_up"), (Odometry, "position")])
def test_a_subclass_of_a_built_in_type_is_still_handed_tensors(simulate, own_registry, parent, field):
    class Shifted(parent, name="shifted"):
        def disturb(self, state, value):
            super().disturb(state, value)
            getattr(value, field).add_(torch.tensor([1, 2, 3], dtype=self.dtype))

    sim = simulate(GLIDER, {kind: {"type": kind, "link": "ball"} for kind in ("shifted", parent.type_name)})
    sim.step(3)
    shifted, usual = (getattr(sim.sensors[kind].read().data, field) for kind in ("shifted", parent.type_name))
    assert (shifted - usual).tolist() == [[1, 2, 3]]


def test_no_built_in_type_needs_torch(tmp_path):
    """These are also the runs by which `sensor_sim compile` reaches every type."""
    program = """
from sensor_sim.cli.compile_worker import run_briefly
from sensor_sim.plugin import registry
for name in registry.registered():
    run_briefly(name)
    print(name)
"""
    output = run(WITHOUT_TORCH.replace("from sensor_sim.cli import main; main()", program), folder=tmp_path)
    assert {"camera", "lidar", "imu", "elastomer_taxel"} < set(output.split())
