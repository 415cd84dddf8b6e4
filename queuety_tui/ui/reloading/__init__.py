"""Following saves of the user's code."""
