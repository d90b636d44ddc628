"""Recording a stream."""

from pathlib import Path

from sensor_sim import __version__
from sensor_sim.base.process import stop_signal
from sensor_sim.recording.bag import BagWriter
from sensor_sim.stream import Stream


def open_bag(path: Path, stream: Stream) -> BagWriter:
    """A new bag whose metadata says what made it."""
    simulation = stream.simulation
    facts = {"sensor_sim_version": __version__, "seed": str(simulation.config.seed), "config": stream.describe_config()}
    if simulation.n_envs > 1:
        facts |= {"env": str(stream.env), "n_envs": str(simulation.n_envs)}
    return BagWriter(path, facts, simulation.config.bag_version, simulation.config.compression)


def record(stream: Stream, path: Path) -> None:
    """Run as fast as possible, until the stream is over or a stop signal arrives. The bag is whole either way."""
    with stop_signal.deferred(), open_bag(path, stream) as bag:
        bag.write(stream.changes())
        for messages in stream.run():
            bag.write(messages)
            if stop_signal.received:
                break
