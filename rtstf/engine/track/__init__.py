"""Who is in the room, which output each one has, and when they speak."""
