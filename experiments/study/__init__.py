"""Compares Evolve with baselines and with ablations of itself, on questions that people wrote."""
