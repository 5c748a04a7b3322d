"""Scores and calibration, as pure functions of arrays."""
