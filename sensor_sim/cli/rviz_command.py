"""`sensor_sim rviz`."""

import contextlib
import gc
import logging
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.large_import import import_large
from sensor_sim.base.process import run_child
from sensor_sim.base.ros_arguments import NodeNames, split_parameter_sources

if TYPE_CHECKING:
    from sensor_sim.config.schema import Config
    from sensor_sim.viewing.survey import Survey

_log = logging.getLogger(__name__)


def rviz(
    context: typer.Context,
    sources: Annotated[list[Path], typer.Argument(help="Parameter files, or one bag's folder.")],
    output: Annotated[Path | None, typer.Option(help="Write the layout to this new file, and open nothing.")] = None,
    namespace: Annotated[str, typer.Option(help="The namespace of the simulator's node.")] = "",
    layout: Annotated[Path | None, typer.Option(help="Open this layout of yours in place of a generated one.")] = None,
) -> None:
    """Open rviz2 with a layout that shows the scene, the robots and every sensor."""
    if output is not None and layout is not None:
        raise ConfigError("--output writes a layout and --layout opens one: give only one of them")
    if output is None and not shutil.which("rviz2"):
        raise ConfigError("rviz2 is not installed or not sourced; --output writes the layout without it")
    if layout is not None and not layout.expanduser().is_file():
        raise ConfigError(f"there is no layout {layout}")
    import_large("sensor_sim.stream", gc.freeze)
    from sensor_sim.config.files import NODE_NAME
    from sensor_sim.config.schema import config_from_parameters
    from sensor_sim.recording.reading import new_file
    from sensor_sim.viewing.rviz import layout as layout_text

    ros_arguments = [
        "--ros-args",
        *(["-r", f"__ns:=/{namespace.strip('/')}"] if namespace else []),
        *(context.obj or []),
    ]
    if output is not None:
        text = layout_text(_survey(sources, ros_arguments, config_from_parameters))
        with new_file(output, output) as partial:
            partial.write_text(text, encoding="utf-8")
        return
    names, has_relay = NodeNames(NODE_NAME, ros_arguments), find_spec("rclpy") is not None
    remaps = {topic: names.resolve(topic) for topic in ("/tf", "/tf_static", "/clock")}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sensor_sim_rviz_")))
        if has_relay:
            from sensor_sim.ros.rviz_relay import config_from_topics, running_relay
            from sensor_sim.ros.session import ros_session

            stack.enter_context(ros_session(split_parameter_sources(ros_arguments)[1]))
            survey = _survey(sources, ros_arguments, config_from_topics)
            remaps |= stack.enter_context(running_relay(survey, folder, names.resolve))
        else:
            _log.warning("this Python has no rclpy, so rviz2 gets the plain scene: slower, and with no textures")
            survey = _survey(sources, ros_arguments, config_from_parameters)
        if layout is None:
            (layout := folder / "sensor_sim.rviz").write_text(layout_text(survey, has_relay), encoding="utf-8")
        rules = [word for name, other in remaps.items() if name != other for word in ("-r", f"{name}:={other}")]
        command = ["rviz2", "-d", str(layout.expanduser()), "--ros-args", "-p", "use_sim_time:=true", *rules]
        raise typer.Exit(run_child(command))


def _survey(
    sources: Sequence[Path], ros_arguments: Sequence[str], make_config: Callable[[Mapping[str, Any]], "Config"]
) -> "Survey":
    from sensor_sim.config.files import blame_files
    from sensor_sim.config.given import GivenParameters
    from sensor_sim.recording.reading import bag_folder
    from sensor_sim.simulation import Simulation
    from sensor_sim.stream import Stream
    from sensor_sim.viewing.survey import survey_bag, survey_stream

    if bag_folder(sources[0]).is_dir():
        return survey_bag(sources[0])
    given = GivenParameters(sources, ros_arguments)
    with blame_files(sources), Simulation(make_config(given.parameters)) as simulation:
        return survey_stream(Stream(simulation, None, given.names.resolve), given.names.resolve)
