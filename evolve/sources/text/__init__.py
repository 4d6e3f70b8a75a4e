"""Folders of plain text and Markdown, as passages that can be searched and read."""
