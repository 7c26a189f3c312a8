"""`rtstf demo`."""

from pathlib import Path
from statistics import mean
from typing import Annotated

from typer import Option

from rtstf.text import counted, one_line


def demo(
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", readable=False, help="Where to leave the sound files.")
    ] = Path("rtstf-demo"),
    play: Annotated[bool, Option("--play", help="Also play the mixture, and then each voice.")] = False,
) -> None:
    """Separate three overlapping voices that come with rtstf."""
    from rtstf.demo import playback, run

    speaker = playback.default_speaker() if play else None
    print("Three synthetic voices speak at once, round four microphones in a simulated room.", flush=True)
    result = run.separate_into(output)

    print(f"\nFound {counted(len(result.sources), 'talker')}. SI-SDR against each one's own sound, in dB:\n")
    print("Talker  Best microphone  Separated   Gain  File")
    for number, outcome in enumerate(result.outcomes, 1):
        file = "none" if outcome.column is None else one_line(result.sources[outcome.column])
        print(f"{number:6}  {outcome.before:15.1f}  {outcome.after:9.1f}  {outcome.gain:z5.1f}  {file}")
    print(f"\nMean gain: {mean(outcome.gain for outcome in result.outcomes):z.1f} dB")
    print(f"The mixture is {one_line(result.mixture)}. For a recording of your own: rtstf separate FILE -o DIR")

    if speaker:
        for path in [result.mixture, *result.sources]:
            print(f"Playing {one_line(path)}", flush=True)
            playback.play(path, speaker)
