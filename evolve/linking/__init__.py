"""Links a question's words to the operations, names and values of a source."""
