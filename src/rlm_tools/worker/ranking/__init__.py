"""Worker process: ranked search."""
