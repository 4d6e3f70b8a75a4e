"""Describes tables, on any engine: types, roles, joins and domains."""
