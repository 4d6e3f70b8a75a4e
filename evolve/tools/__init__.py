"""Runs a tool, makes one from a program, and gives the tool store what curation needs."""
