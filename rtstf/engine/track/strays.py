"""Speech that has strayed into a class that is not its talker's: reverberation, a reflection, or a noise's class."""

from collections.abc import Callable, Sequence

from rtstf.engine.tuning import Tuning
from rtstf.engine.voices import Verdict, Voice

Likeness = Callable[[int, int], float]  # of two classes' harmonics in this frame


def gather_strays(routes: list[Voice | None], verdicts: Sequence[Verdict], likeness: Likeness, tuning: Tuning) -> None:
    """Add each class that has no route, and is mostly speech, to the speaking voice that it is most like."""
    strays = [k for k, route in enumerate(routes) if not route and verdicts[k].human > tuning.stray_human]
    if not strays:
        return
    hosts = [k for k, route in enumerate(routes) if route and verdicts[k].human * verdicts[k].share > tuning.least_lead]
    for k in strays if hosts else ():
        routes[k] = routes[max(hosts, key=lambda host: likeness(k, host) + tuning.stray_share * verdicts[host].share)]
