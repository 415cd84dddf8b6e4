"""The widgets that every feature draws with. Each draws only the rows that are visible."""
