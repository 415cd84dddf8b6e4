"""Advice on the window, what-if, and the way from a pruned read to its fix."""
