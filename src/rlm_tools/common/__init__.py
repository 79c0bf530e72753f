"""Library. Formatting and file utilities that need only the standard library."""
