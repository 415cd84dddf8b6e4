"""Sample workflows: one runnable file each."""
