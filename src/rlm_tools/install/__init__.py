"""The setup, doctor and hook commands. Trusted, and separate from the server.

Setup edits client configuration, policy and skill files, and writes its manifest to the state directory.
The doctor and the hook only read them.
"""
