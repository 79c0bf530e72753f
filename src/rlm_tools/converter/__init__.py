"""The converter process, run in a pool. Confined.

Receives the bytes of a document and returns its text. Cannot read the root and writes nothing.
"""
