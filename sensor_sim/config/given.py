"""What a command line gives the node: parameter files, and ROS's own arguments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.base.ros_arguments import ROS_KEYS, NodeNames, split_parameter_sources, without_foreign_keys
from sensor_sim.base.yaml_text import is_kept_as_text, parse_yaml
from sensor_sim.config.files import NODE_NAME, add_file, file_parameters, read_parameters
from sensor_sim.config.names import flatten
from sensor_sim.config.schema import Config

_LAUNCH_FILE = "launch_params_"  # So begins the name of a temporary file in which launch passes a dictionary.


class GivenParameters:
    """The ROS arguments override the plain files, and a later one overrides an earlier.

    `--params-file` and `-p` are read here, since ROS's parser refuses `[0, 0.5]`, `[]` and a key with no value, and
    forgets where a file was. `ros_arguments` holds the rest, to start ROS with.
    """

    def __init__(self, files: Sequence[Path], ros_arguments: Sequence[str]) -> None:
        self.names = NodeNames(NODE_NAME, ros_arguments)
        self.files = list(files)
        """The user's parameter files, by either route."""
        self.parameters = read_parameters(files, self.names.name, self.names.namespace)
        """By dotted name, and not yet validated."""
        sources, self.ros_arguments = split_parameter_sources(ros_arguments)
        given = [self._read(source) if isinstance(source, Path) else (self._parse(source), None) for source in sources]
        has_base = any("base_directory" in values and folder is None for values, folder in given)
        for values, folder in given:
            for key in values.keys() & ROS_KEYS:
                self.ros_arguments += ["--ros-args", "-p", f"{key}:={values.pop(key)}"]
            if values and folder and not has_base:
                add_file(self.parameters, values, folder)
            else:
                self.parameters |= values
        if not self.parameters:
            raise ConfigError(f"{self.names.name} got no parameters: give a file with a `/**` section")

    def _read(self, file: Path) -> tuple[dict[str, Any], Path | None]:
        """A file's parameters, and the folder that its paths start from."""
        values = file_parameters(file, self.names.name, self.names.namespace, as_in_ros=True)
        if file.name.startswith(_LAUNCH_FILE):
            return values, None
        self.files.append(file)
        return values, file.absolute().parent

    def _parse(self, rule: str) -> dict[str, Any]:
        """`NAME:=VALUE`, with `NODE:` before it if it is for one node."""
        target, separator, text = rule.partition(":=")
        addressee, _, name = target.rpartition(":")
        with errors_about(f"-p {target}"):
            if not (separator and name and text):
                raise ConfigError("write NAME:=VALUE")
            if addressee not in ("", self.names.name):
                return {}
            value = parse_yaml(text)
            values = flatten({name: text if is_kept_as_text(name) and not isinstance(value, str) else value})
            return values if addressee else without_foreign_keys(values, Config.model_fields, "-p")
