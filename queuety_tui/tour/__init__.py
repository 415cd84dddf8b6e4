"""The start screen, the lessons and slides."""
