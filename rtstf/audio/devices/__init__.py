"""Sound devices: PortAudio, JACK, PulseAudio and PipeWire, each held in a child process."""
