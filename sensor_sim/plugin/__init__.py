"""All that a sensor type may use."""
