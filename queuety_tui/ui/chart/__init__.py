"""The lifetimes chart."""
