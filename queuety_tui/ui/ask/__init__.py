"""Asking a frame a question, and pinning it."""
