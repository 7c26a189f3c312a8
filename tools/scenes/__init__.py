"""Scenes whose answers are known, for the tests, the demo and the benchmarks.

`corpus` supplies dry speech, `room` carries it to microphones, `scene` records it, and `families` names the kinds
of scene that the published figures use.

`lifelike` has people who move, among noises and music, and `anything` draws such scenes at random for training. Their
room is `acoustics`, and their sounds come from `stock`, which draws on `voices`, `noises`, `music` and `effects`.
"""
