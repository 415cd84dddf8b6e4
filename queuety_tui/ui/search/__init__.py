"""Finding text, a frame, or a key's other changes."""
