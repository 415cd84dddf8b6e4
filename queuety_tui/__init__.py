"""The command and the terminal app."""
