"""The passes over a whole recording."""
