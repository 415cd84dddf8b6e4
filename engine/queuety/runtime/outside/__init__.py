"""What a step depends on and changes besides the state: files, other systems, and the rest of its own process."""
