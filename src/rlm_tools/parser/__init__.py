"""The parser process, run in a pool. Confined.

Receives source text and returns parse results. Cannot read the root and writes nothing.
"""
