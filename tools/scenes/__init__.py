"""Scenes whose answers are known, for the tests, the demo and the benchmarks.

`corpus` supplies dry speech, `room` carries it to microphones, `scene` records it, and `families` names the kinds
of scene that the published figures use.
"""
