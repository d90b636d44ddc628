"""Faults on a timeline: their keys, which sensors they suit, and what they do to samples."""
