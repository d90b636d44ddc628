"""A running simulation as a source: its messages, its figures, and commands to it."""
