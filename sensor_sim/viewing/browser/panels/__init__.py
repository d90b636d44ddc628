"""The controls and tables beside the 3D view."""
