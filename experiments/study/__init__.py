"""Measures what knowledge and a campaign give a model, against baselines, on questions that people wrote."""
