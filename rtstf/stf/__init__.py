"""The published space-time-frequency method, for instantaneous mixtures."""
