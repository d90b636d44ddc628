"""MuJoCo's state, its recent past, and the forces of the last step."""
