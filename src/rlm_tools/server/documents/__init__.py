"""Server process: schedules document conversion and caches the resulting text."""
