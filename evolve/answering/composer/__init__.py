"""Builds a query from the parts of a question, where no stored tool fits it whole. It asks no model."""
