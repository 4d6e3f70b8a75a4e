"""Everything that campaigns leave besides tools: sources, questions, trajectories, notes and calls."""
