"""Which sensors a URDF's <gazebo> tags declare, and what each is called."""

import dataclasses
import posixpath
from collections.abc import Iterable, Iterator

from sensor_sim.loading.gazebo.models import KINDS
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.gazebo.unread import plugin_file
from sensor_sim.loading.robot_plan import ros_word

# Gazebo Classic's plug-ins that are a sensor by themselves, and their types.
_SENSOR_PLUGINS = {"gazeborosftsensor.so": "force_torque", "gazeborosimu.so": "imu"}
# The types that every release has imported. A stored parameter file may have a stand-in for a sensor of any other.
_ALWAYS_IMPORTED = {
    *("camera", "depth", "depth_camera", "rgbd", "rgbd_camera", "lidar", "gpu_lidar", "ray", "gpu_ray"),
    *("navsat", "gps", "imu", "force_torque", "contact"),
}


@dataclasses.dataclass
class Declared:
    name: str
    reference: str
    """Its link or joint."""
    kind: str
    sensor: Tags
    plugin: Tags
    """Its ROS plug-in; false if it has none."""
    multicamera: str = ""
    """The name of the sensor that it is one camera of."""

    @property
    def is_later_kind(self) -> bool:
        return bool(self.multicamera) or self.kind not in _ALWAYS_IMPORTED

    @property
    def gives_way(self) -> bool:
        """Whether the first release left it out, so that it must take no name, topic or frame that was in use then."""
        return self.is_later_kind or bool(self.sensor.section("pose").element.get("relative_to"))


def declared_sensors(extensions: list[Tags], taken: Iterable[str]) -> list[Declared]:
    """With names that differ from each other and from those `taken`. Those that give way come last."""
    names, sensors = set(taken), [sensor for extension in extensions for sensor in _within(extension)]
    for sensor in sorted(sensors, key=lambda sensor: sensor.is_later_kind):
        while sensor.name in names:  # Gazebo's need differ only within a link
            sensor.name = ros_word(f"{ros_word(sensor.reference or sensor.kind)}_{sensor.name}")
        names.add(sensor.name)
    return sorted(sensors, key=lambda sensor: sensor.gives_way)


def _within(extension: Tags) -> Iterator[Declared]:
    reference = extension.element.get("reference", "")
    for sensor in extension.all("sensor"):
        kind = sensor.element.get("type", "")
        plugin = next((each for each in sensor.all("plugin") if "gazeboros" in plugin_file(each)), sensor.section())
        if kind == "multicamera":
            yield from _cameras(reference, sensor, plugin)
        elif kind in KINDS:
            yield Declared(ros_word(sensor.element.get("name") or kind), reference, kind, sensor, plugin)
    for plugin in extension.all("plugin"):
        if kind := _SENSOR_PLUGINS.get(plugin_file(plugin).removeprefix("lib"), ""):
            name = ros_word(plugin.element.get("name") or kind)
            yield Declared(name, plugin.text("joint_name", "body_name"), kind, plugin, plugin)


def _cameras(reference: str, sensor: Tags, plugin: Tags) -> Iterator[Declared]:
    """A multicamera as one plain camera for each <camera>, whose name is a further level of the topics."""
    whole = sensor.element.get("name") or "multicamera"
    for number, camera in enumerate(sensor.all("camera")):
        part = ros_word(camera.element.get("name") or f"camera{number}")
        topic = sensor.text("topic") and posixpath.join(sensor.text("topic"), part, "image")
        single = sensor.replaced(camera=camera.element, topic=topic)
        single.element.set("type", "camera")
        driver = plugin and plugin.replaced(camera_name=posixpath.join(plugin.text("camera_name") or whole, part))
        yield Declared(ros_word(f"{whole}_{part}"), reference, "camera", single, driver, ros_word(whole))
