"""The `sensor_sim` command. Each command imports what it needs, so that `--help` and mistakes are answered at once."""

import contextlib
import gc
import logging
import os
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.large_import import import_large
from sensor_sim.base.process import as_program, stop_signal
from sensor_sim.base.ros_arguments import split_arguments
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.cli.compile_command import compile_beside_this_program, compile_command
from sensor_sim.cli.export_command import export_command
from sensor_sim.cli.fetch_command import ModelPaths, fetch_command
from sensor_sim.cli.fit_command import compare_command, fit_command
from sensor_sim.cli.map_command import map_command
from sensor_sim.cli.play_command import play_command
from sensor_sim.cli.rviz_command import rviz
from sensor_sim.cli.view_command import (
    ShowsView,
    ViewHost,
    ViewPort,
    open_view,
    record_in_view,
    replaying,
    view_command,
)

if TYPE_CHECKING:
    from sensor_sim.stream import Stream
    from sensor_sim.viewing.browser.page import BrowserPage

_LONGEST_DURATION = 2e9  # This is in seconds. A ROS stamp ends at 2**31 s.

app = typer.Typer(
    help="Simulated robot sensors for ROS 2, stamped at capture and delivered on time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _checked_duration(seconds: float | None) -> float | None:
    if seconds is not None and not 0 <= seconds <= _LONGEST_DURATION:
        raise ConfigError(f"--duration is {seconds}: give simulated seconds, from 0 to {_LONGEST_DURATION:g}")
    return seconds


Files = Annotated[list[Path], typer.Argument(help="Parameter files; a later one overrides an earlier.")]
Bag = Annotated[Path, typer.Argument(help="The bag's folder.")]
_DURATION = typer.Option(help="Stop after this many simulated seconds.", metavar="SECONDS", callback=_checked_duration)
_NEW_BAG = typer.Option(
    help="A new folder to record a bag in.", parser=lambda name: Path(name).expanduser(), metavar="DIR"
)


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="room, warehouse, gripper, rover or handheld.")] = "room",
    duration: Annotated[float, _DURATION] = 10.0,
    output: Annotated[Path | None, _NEW_BAG] = None,
    view: ShowsView = False,
    view_host: ViewHost = None,
    view_port: ViewPort = None,
) -> None:
    """Run a demo on this machine's ROS topics, and leave a bag and a report."""
    demos = {path.stem: path for path in (SHARE_DIRECTORY / "config").glob("*.yaml")}
    demos["room"] = demos.pop("demo")
    if name not in demos:
        raise ConfigError(unknown_name("demo", name, demos))
    _load_simulator()
    from sensor_sim.recording.bag import unused_path

    bag = output or unused_path(Path("runs", f"{name}_{time.strftime('%Y%m%d_%H%M%S')}"))
    with open_view(view, view_host, view_port) as page:
        if find_spec("rclpy"):
            os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
            os.environ.pop("ROS_STATIC_PEERS", None)
            _run_node([demos[name]], [], duration, bag, shows_table=True, page=page)
        else:
            print("ROS is not installed, so the demo is recorded with no live topics.")
            _record([demos[name]], duration, bag, page)
        quoted = shlex.quote(str(bag))
        print(f"\nThe bag is in {bag}. Open its .mcap file in Foxglove or, for rviz2, build sensor_sim in a ROS 2")
        print("workspace (docs/install.md) and run")
        print(f"  ros2 launch sensor_sim replay.launch.py bag:={quoted}")
        if not stop_signal.received:
            with replaying(page, bag):
                report(bag)


@app.command()
def run(
    context: typer.Context,
    files: Files,
    duration: Annotated[float | None, _DURATION] = None,
    record: Annotated[Path | None, _NEW_BAG] = None,
    view: ShowsView = False,
    view_host: ViewHost = None,
    view_port: ViewPort = None,
) -> None:
    """Run the ROS node, with a live status table. It also takes --ros-args."""
    with open_view(view, view_host, view_port) as page:
        _run_node(files, context.obj, duration, record, shows_table=True, page=page)


@app.command()
def record(files: Files, duration: Annotated[float, _DURATION], output: Annotated[Path, _NEW_BAG]) -> None:
    """Record a bag as fast as possible. Needs no ROS."""
    _record(files, duration, output, None)


def _record(files: Sequence[Path], duration: float, output: Path, page: "BrowserPage | None") -> None:
    _load_simulator()
    from sensor_sim.cli.tables import live_status
    from sensor_sim.recording import recorder
    from sensor_sim.recording.bag import refuse_existing

    refuse_existing(output)
    with _open_stream(files, duration) as stream, live_status(stream):
        if page is None:
            recorder.record(stream, output)
        else:
            record_in_view(stream, output, page)


@app.command()
def sweep(
    files: Files,
    duration: Annotated[float, _DURATION],
    output: Annotated[Path, typer.Option(help="A new folder for the bags, or that of a sweep to resume.")],
    seeds: Annotated[str | None, typer.Option(help="Numbers and ranges, as in 0-9,20.")] = None,
    vary: Annotated[list[str] | None, typer.Option(help="KEY=VALUE,VALUE,...; give it once for each key.")] = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to use in place of this machine.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="The most runs at once; by default one a core.")] = None,
) -> None:
    """Record one bag for each combination of seeds and parameter values, on Ray."""
    if not find_spec("ray"):
        raise ConfigError("sweep needs Ray, which is in the `sweep` extra: pip install 'ray[client]'")
    from sensor_sim.sweep.cluster import run_sweep
    from sensor_sim.sweep.plan import make_plan, parse_axes

    run_sweep(make_plan(files, duration, parse_axes(seeds, vary or [])), output.expanduser(), address, jobs)


@app.command()
def check(files: Files) -> None:
    """Validate parameter files, and list the links, topics and rates."""
    from rich.console import Console

    from sensor_sim.cli.tables import contents

    with _open_stream(files) as stream:
        Console(width=None if sys.stdout.isatty() else 200).print(contents(stream))


@app.command()
def presets(
    name: Annotated[str | None, typer.Argument(help="A preset, or a Kalibr IMU file, to show in full.")] = None,
) -> None:
    """List the devices that `preset:` takes, or show one's keys and where its figures come from."""
    from sensor_sim.presets.listing import listing

    print(listing(name))


@app.command()
def init(
    urdf: Annotated[Path, typer.Argument(help="A URDF, SDF or xacro file.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Its xacro arguments, each as NAME:=VALUE.")] = None,
    output: Annotated[Path | None, typer.Option(help="A new file; by default the URDF's name, as .yaml.")] = None,
    world: Annotated[str | None, typer.Option(help="A world's file, in whose free space the robot starts.")] = None,
    model_path: ModelPaths = None,
    skip_missing: Annotated[bool, typer.Option(help="Leave out the SDF models and meshes that are not found.")] = False,
) -> None:
    """Write a commented parameter file for a robot, and for your own world."""
    from sensor_sim.cli.starter import starter_file
    from sensor_sim.recording.reading import new_file

    if malformed := [argument for argument in arguments or () if ":=" not in argument]:
        raise ConfigError(f"{malformed[0]!r} is no xacro argument: write NAME:=VALUE")
    output = (output or Path(f"{urdf.name.partition('.')[0]}.yaml")).expanduser()
    with new_file(output, output) as path:
        values = dict(argument.split(":=", 1) for argument in arguments or ())
        scenery = {"model_paths": model_path or (), "skip_missing": skip_missing} | ({"file": world} if world else {})
        path.write_text(starter_file(urdf.expanduser(), values, output.parent, scenery), encoding="utf-8")
    print(f"Wrote {output}. Next: sensor_sim run {shlex.quote(str(output))}")


app.command("fetch")(fetch_command)
app.command("map")(map_command)
app.command("view")(view_command)
app.command("play")(play_command)
app.command("export")(export_command)
app.command("fit")(fit_command)
app.command("compare")(compare_command)


@app.command()
def report(
    bag: Bag,
    output: Annotated[Path | None, typer.Option(help="A new file; by default report.html in the bag.")] = None,
) -> None:
    """Write one self-contained HTML page that shows a bag."""
    from sensor_sim.analysis.report import write_report

    print(f"Open the report in a browser: {write_report(bag, output).absolute().as_uri()}")


@app.command()
def video(
    bag: Bag,
    topic: Annotated[str, typer.Argument(help="An image topic: colour, depth or any other channel.")],
    output: Annotated[
        Path | None, typer.Option(help="A new .mp4, .mkv, .mov or .webm file; by default an .mp4 in the bag.")
    ] = None,
) -> None:
    """Write a video of an image topic, which plays in simulated time."""
    from sensor_sim.analysis.video import write_video

    print(f"Wrote {write_video(bag, topic, output)}")


@app.command()
def repair(bag: Bag) -> None:
    """Check a bag, and recover one that is damaged, or whose recording was killed or ran out of disk."""
    from sensor_sim.recording.repair import repair as repair_bag

    with stop_signal.deferred():
        count = repair_bag(bag)
    print(
        f"{bag} was closed properly, and is left as it is."
        if count is None
        else f"Recovered {count} messages in {bag}."
    )


app.command()(rviz)
app.command("compile")(compile_command)


def _load_simulator() -> None:
    import_large("sensor_sim.stream", gc.freeze)


@contextlib.contextmanager
def _open_stream(files: Sequence[Path], duration: float | None = None) -> Iterator["Stream"]:
    _load_simulator()
    from sensor_sim.config.files import blame_files
    from sensor_sim.config.given import GivenParameters
    from sensor_sim.config.schema import config_from_parameters
    from sensor_sim.simulation import Simulation
    from sensor_sim.stream import Stream

    given = GivenParameters(files, ())
    with contextlib.ExitStack() as stack:
        with blame_files(files):
            simulation = stack.enter_context(Simulation(config_from_parameters(given.parameters)))
            stream = Stream(simulation, duration, given.names.resolve)
        yield stream


def _run_node(
    files: Sequence[Path],
    ros_arguments: Sequence[str],
    duration: float | None,
    bag: Path | None,
    shows_table: bool,
    page: "BrowserPage | None",
) -> None:
    if not find_spec("rclpy"):
        raise ConfigError("the node needs rclpy: source ROS 2, or install the `ros` extra. `record` needs no ROS")
    _load_simulator()
    from sensor_sim.cli.tables import live_status
    from sensor_sim.ros.node import open_node

    with (
        open_node(files, ros_arguments, duration, bag) as runner,
        live_status(runner.stream) if shows_table else contextlib.nullcontext(),
    ):
        if page is not None:
            from sensor_sim.ros.view import show_in_browser

            show_in_browser(runner, page)
        runner.run()


def _sim_node(
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(help="Parameter files, which the node reads itself.")] = None,
    duration: Annotated[float | None, _DURATION] = None,
    record: Annotated[Path | None, _NEW_BAG] = None,
    view: ShowsView = False,
    view_host: ViewHost = None,
    view_port: ViewPort = None,
) -> None:
    """The simulator's ROS node. Parameters after --ros-args override the files'."""
    with open_view(view, view_host, view_port) as page:
        _run_node(files or [], context.obj, duration, record, shows_table=False, page=page)


def _execute(program: typer.Typer, takes_ros_arguments: bool) -> None:
    own, ros_arguments = split_arguments(sys.argv[1:]) if takes_ros_arguments else (sys.argv[1:], [])
    logging.basicConfig(format="%(levelname)s: %(message)s")
    # Each idle thread of OpenBLAS would spin for a tenth of a second, at the start and after each use.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Pydantic would search every installed package for plug-ins of its own.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    compile_beside_this_program()
    with as_program():
        program(args=own, obj=ros_arguments)


def main() -> None:
    _execute(app, takes_ros_arguments=sys.argv[1:2] in (["run"], ["rviz"]))  # `ros2 launch` gives them to rviz


def node_main() -> None:
    """`ros2 run sensor_sim sim_node`."""
    program = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    program.command()(_sim_node)
    _execute(program, takes_ros_arguments=True)
