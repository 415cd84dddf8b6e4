"""One value on a screen of its own: as a table, as text, or written out in colour."""
