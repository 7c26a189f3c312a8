"""Arrays in, arrays out. Knows nothing of files, pipes or devices."""
