"""One file, many files, many machines."""
