"""Casting rays, with Embree or with our own trees."""
