"""`sensor_sim fit` and `sensor_sim compare`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

_BAG = "A bag's folder, an MCAP or SQLite file, or a ROS 1 bag."
_Only = Annotated[
    list[str] | None,
    typer.Option(help="A topic or a namespace to keep; give it once for each. By default all.", metavar="NAME"),
]


def fit_command(
    bag: Annotated[Path, typer.Argument(help=_BAG)],
    output: Annotated[Path, typer.Option(help="A new parameter file.", metavar="FILE")] = Path("rig.yaml"),
    only: _Only = None,
) -> None:
    """Write a parameter file that simulates the sensors of a real robot's bag."""
    from sensor_sim.analysis.fit import fit_bag

    print(fit_bag(bag.expanduser(), output, only or ()))
    print(f"Wrote {output}, whose comments say why. Run it with `sensor_sim run {shlex.quote(str(output))}`.")


def compare_command(
    real_bag: Annotated[Path, typer.Argument(help=_BAG)],
    simulated_bag: Annotated[Path, typer.Argument(help="The bag to set beside it.")],
    output: Annotated[Path, typer.Option(help="A new HTML file.", metavar="FILE")] = Path("compare.html"),
    only: _Only = None,
) -> None:
    """Write one self-contained HTML page that sets two bags' timing and noise side by side."""
    from sensor_sim.analysis.fit.comparison import write_comparison

    page = write_comparison(real_bag.expanduser(), simulated_bag.expanduser(), output, only or ())
    print(f"Open the comparison in a browser: {page.absolute().as_uri()}")
