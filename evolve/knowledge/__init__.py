"""What is known of a source, as notes that run: how they are found, checked and obeyed."""
