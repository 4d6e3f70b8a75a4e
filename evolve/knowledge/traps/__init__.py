"""Probes that find traps in a source's values, with no model, and the views that mend them."""
