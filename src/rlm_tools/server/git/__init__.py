"""Server process: runs git for a worker and removes secret content from its output."""
