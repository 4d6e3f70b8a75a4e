ferries:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: ferries.duckdb
