"""`sensor_sim fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from sensor_sim.base.errors import ConfigError

ModelPaths = Annotated[
    list[Path] | None, typer.Option(help="A folder of SDF models, as in world.model_paths; give it once for each.")
]


def fetch_command(
    world: Annotated[Path, typer.Argument(help="An SDF world or model.")],
    model_path: ModelPaths = None,
) -> None:
    """Download the models that an SDF file takes from Fuel, into Gazebo's own cache."""
    from sensor_sim.base.options import validate
    from sensor_sim.loading.sdf.fuel import fetch_models
    from sensor_sim.model.options import WorldOptions

    options = validate(WorldOptions, {"file": world, "model_paths": model_path or ()})
    if missing := fetch_models(options.file, options.model_paths, print):
        raise ConfigError(f"{world} still lacks:" + "".join(f"\n  {line}" for line in missing))
    print(f"All the models of {world} are on this machine.")
