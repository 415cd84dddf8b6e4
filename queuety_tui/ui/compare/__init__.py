"""Branches, and two runs side by side."""
