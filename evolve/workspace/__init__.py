"""What `evolve.open` gives. The command line is a thin layer over it."""
