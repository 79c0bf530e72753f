"""Library. Restricts the calling process to reading. Used by the worker, the parser and the converter."""
