"""Worker process: the file list, path resolution, file selection and reading."""
