"""What runs the sensor types: their schedules and groups, delivery, readings and snapshots."""
