"""The lower pane, which explains whatever is selected."""
