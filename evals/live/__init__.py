"""Measures what a live agent spends on questions about code, with the server or with a shell."""
