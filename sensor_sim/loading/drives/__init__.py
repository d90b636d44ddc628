"""Drives: what a robot's files say of its own, and what its model shows."""
