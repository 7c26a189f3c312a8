"""What rtstf accepts."""

from rtstf.errors import Error

MIN_CHANNELS, MAX_CHANNELS = 2, 32
MIN_RATE, MAX_RATE = 8_000, 192_000
MAX_SOURCES = 16


def check_stream(rate: int, microphones: int) -> None:
    """Refuse a stream past the limits, before anything is allocated for it."""
    if microphones < MIN_CHANNELS:
        raise Error(f"two different microphones are needed, and this has {microphones}: use two or more channels")
    if microphones > MAX_CHANNELS:
        raise Error(f"{microphones} channels are over the limit of {MAX_CHANNELS}: pick some with --channels")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise Error(f"a rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz: resample it first")
