"""A site, read as text, links and forms."""
