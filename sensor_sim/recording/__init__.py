"""Writing, reading and repairing bags."""
