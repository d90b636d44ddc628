"""Signed distances and closest points."""
