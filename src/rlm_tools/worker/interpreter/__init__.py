"""Worker process: executes agent code and captures its output."""
