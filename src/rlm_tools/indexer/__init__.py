"""The indexer process, short-lived. Trusted.

Reads the root and is the only writer of the text index. Also writes this package's missing bytecode.
"""
