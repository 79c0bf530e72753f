"""Library. File access shared by several processes: roots, secret and ignore rules, file lists and decoding.

Sends no messages and holds no per-session state.
"""
