"""One representation of a query, the joins that it may follow, and its SQL in each dialect."""
