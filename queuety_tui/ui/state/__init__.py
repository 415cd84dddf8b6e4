"""The State pane, and what can be done with the selected value."""
