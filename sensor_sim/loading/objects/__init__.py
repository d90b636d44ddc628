"""The `objects` section and an SDF world's actors, as bodies in the world's model."""
