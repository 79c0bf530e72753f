"""Worker process: regex search, narrowed by the text index."""
