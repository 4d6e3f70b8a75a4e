"""Built-in probes: queries composed from the surveyed structure, each with a literal reading."""
