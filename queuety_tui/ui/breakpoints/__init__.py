"""Setting and listing breakpoints."""
