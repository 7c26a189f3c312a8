"""What the engine's events mean to a user, in the words that every interface uses."""

SHARING = "there are more talkers than outputs, so some share one: raise -n or --max-sources, or leave it out"


def alignment(channel: int, lag_ms: float) -> str:
    if not lag_ms:
        return f"channel {channel} is in step again"
    return f"channel {channel} was {lag_ms:g} ms late, and is aligned"
