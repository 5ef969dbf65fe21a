"""Fits the weights that SEA ships. It is no part of the wheel."""
