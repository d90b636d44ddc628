"""From a real robot's bag to a parameter file that simulates its sensors."""

import logging
from collections.abc import Sequence
from pathlib import Path

from sensor_sim.analysis.fit.parameter_file import parameter_text
from sensor_sim.analysis.fit.rig import FittedRig
from sensor_sim.analysis.fit.survey import survey_bag
from sensor_sim.base.errors import ConfigError
from sensor_sim.config import load_config
from sensor_sim.recording.reading import new_file

__all__ = ["fit_bag"]

_log = logging.getLogger(__name__)


def fit_bag(bag: Path, output: Path, only: Sequence[str] = ()) -> str:
    """Write the new file `output`, and return a summary. `only` are topics or namespaces; with none, all are fitted."""
    with new_file(output, output) as path:
        survey = survey_bag(bag, only)
        if len(survey.trees) > 1:
            namespaces = ", ".join(each or "/" for each in sorted(survey.trees))
            raise ConfigError(f"{bag} has a TF tree in each of {namespaces}: choose one robot's topics with --only")
        ((namespace, frames),) = survey.trees.items()
        rig = FittedRig(survey.sensors, frames)
        path.write_text(parameter_text(survey, rig, namespace), encoding="utf-8")
    try:
        load_config(output.expanduser())
    except ConfigError as error:
        _log.warning("the bag has a value that the simulator refuses, so change it: %s", error)
    lines = []
    for name, sensor in rig.sensors.items():
        rate = f" at {sensor.found.value('rate'):.4g} Hz" if "rate" in sensor.found.told else ""
        lines.append(f"{name}: {sensor.type}{rate}, from {sensor.topic}")
        lines += [f"  not told: {'; '.join(sensor.found.untold)}"] if sensor.found.untold else []
    return "\n".join([*lines, *(f"Left out: {topic}: {reason}" for topic, reason in survey.left_out.items())])
