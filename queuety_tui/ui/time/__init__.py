"""Where the time went: the waterfall, and the profile of one step."""
