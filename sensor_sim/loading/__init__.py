"""From users' files to one MuJoCo model."""
