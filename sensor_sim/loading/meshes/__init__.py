"""Mesh files, as things to see and to collide with."""
