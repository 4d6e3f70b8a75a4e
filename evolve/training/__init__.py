"""Trajectories for a trainer, and scores against known answers."""
