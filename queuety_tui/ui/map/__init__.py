"""The map of the workflow, with its data flow, and the trace of where a key came from or went."""
