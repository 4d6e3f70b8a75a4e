"""Exports for trainers, fine-tuning, and scores against known answers."""
