"""The lower pane, and the page of each of its tabs."""
