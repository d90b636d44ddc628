"""The shapes of the world in the 3D view."""
