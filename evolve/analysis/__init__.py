"""Auto-plan: the charts that any source gets, and the analysis that a capable model builds on them."""
