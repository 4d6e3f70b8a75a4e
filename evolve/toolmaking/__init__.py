"""From a program that answered one question to a general, tested tool."""
