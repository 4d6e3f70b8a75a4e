"""Makes notes of a dbt project."""
