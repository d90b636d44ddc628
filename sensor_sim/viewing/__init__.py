"""Layouts for rviz2."""
