"""The watcher process, one for each root. Trusted.

Keeps the file list current. Reads the root, starts git and the indexer, and writes nothing.
"""
