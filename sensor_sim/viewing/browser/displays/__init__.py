"""What the page draws of each kind of message."""
