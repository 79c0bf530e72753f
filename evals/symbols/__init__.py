"""Accuracy of the structure helpers, against compilers and Universal Ctags."""
