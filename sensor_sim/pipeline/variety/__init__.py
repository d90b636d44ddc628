"""How environments come to differ: by what `randomize` draws, and by `configure` with `envs`."""
