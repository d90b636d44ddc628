"""What is in the world: its entities, their names and shapes, and the options that ask for them."""
