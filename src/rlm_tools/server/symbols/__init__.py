"""Server process: has source files parsed, and keeps the results in the shared symbol index."""
