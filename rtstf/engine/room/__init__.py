"""The model for real rooms: a spatial shape for each source at each frequency, and its echoes."""
