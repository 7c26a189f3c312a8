"""The running pipeline: from a device or a pipe to speakers, files and other programs."""
