"""The worker process, one for each session, and its forks. Confined.

Runs untrusted agent code and the helpers. Reads the root and the text index. Writes nothing, starts no program
and has no network; it sends a request to the server for anything else.
"""
