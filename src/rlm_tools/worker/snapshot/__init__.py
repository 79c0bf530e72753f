"""Worker process: serializes and restores the variables of a session."""
