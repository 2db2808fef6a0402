"""Explains why an AppWrapper is in its current state, and what to do about it."""
