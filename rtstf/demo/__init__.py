"""The demo's scene, and the measure of how well a scene was separated.

The three voices are synthetic: Piper's ljspeech, john and cori, which were trained on public-domain recordings. The
room is simulated. tools/make_speech.py makes both.
"""
