"""What `sensor_sim presets` prints."""

import json

from sensor_sim.presets import find_preset, presets


def listing(name: str | None = None) -> str:
    """A line for each preset or, given a name, its keys, grouped by where their values come from."""
    if name is None:
        return "\n".join(f"{each:<16}{preset.type:<18}{preset.device}" for each, preset in presets().items())
    preset = find_preset(name)
    lines = [f"# {preset.device}", f"type: {preset.type}"]
    for figures in preset.figures:
        lines.append(f"\n# Source: {figures.source}" if figures.source else f"\n# Estimate: {figures.estimate}")
        lines += [f"{key}: {json.dumps(value)}" for key, value in figures.values.items()]
    return "\n".join(lines)
