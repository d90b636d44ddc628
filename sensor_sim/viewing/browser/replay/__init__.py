"""A bag as a source."""
