"""Server process: starts, supervises and stops child processes."""
