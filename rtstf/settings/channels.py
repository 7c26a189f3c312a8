"""Channel lists as people write them: 2-5, "1,3,5-6" or [1, 2, 3]."""

import re

from rtstf.limits import MAX_CHANNELS, MIN_CHANNELS

_SPAN = re.compile(r"([0-9]{1,6})(?:\.0)?(?:[-–]([0-9]{1,6}))?")


def parse_channels(value: object, most: int = MAX_CHANNELS) -> tuple[int, ...]:
    """Return the channels in the order given. A `ValueError` says what is wrong."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    channels: list[int] = []
    for part in re.split(r"[,\s]+", re.sub(r"\s*([-–])\s*", r"\1", text).strip(", ")):
        span = _SPAN.fullmatch(part)
        if not span:
            raise ValueError(f"{text!r} is not a list of channels: write 2-5 or 1,3,4")
        first, last = int(span[1]), int(span[2] or span[1])
        if first > last:
            raise ValueError(f"{part} runs backwards: write {last}-{first}")
        channels += range(first, last + 1)
        if len(channels) > most:
            raise ValueError(f"the limit is {most} microphones: pick fewer")
    if 0 in channels:
        raise ValueError("channels count from 1: add 1 to each")
    if len(set(channels)) < len(channels):
        raise ValueError(f"channel {max(channels, key=channels.count)} is named twice: name each once")
    if len(channels) < MIN_CHANNELS:
        raise ValueError("two different microphones are needed: name two or more channels, such as 1-4")
    return tuple(channels)
