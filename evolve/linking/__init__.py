"""Links a question's words to a source's names and values, and to the operations of a program."""
