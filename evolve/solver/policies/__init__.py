"""One policy for each way of driving a model through a search."""
