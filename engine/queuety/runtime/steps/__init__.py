"""What a step is made of and can reach while it runs: its handlers, options, state and surroundings."""
