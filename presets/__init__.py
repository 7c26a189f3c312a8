"""The presets that come with rtstf, installed as `rtstf.presets`."""
