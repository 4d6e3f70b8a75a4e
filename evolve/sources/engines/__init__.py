"""The engines that run SQL. Modules that load in a child process import nothing heavy."""
