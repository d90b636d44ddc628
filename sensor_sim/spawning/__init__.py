"""Spawning and deleting entities while a simulation runs."""
