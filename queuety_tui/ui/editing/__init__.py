"""Changing the state by hand, on a new branch."""
