"""The Steps pane, and moving through time."""
