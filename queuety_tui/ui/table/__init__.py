"""Rows and columns: what changed in them, sorting, filtering, summaries and CSV. Its screen is in `viewer`."""
