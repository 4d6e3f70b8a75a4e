"""A campaign on one source. loop.py shows all of it; the rest is budgets and bookkeeping."""
