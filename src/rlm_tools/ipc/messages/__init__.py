"""The type of every message that crosses a process boundary, in one module for each peer or feature.

`base` has the base classes. `server.ServerRequest` is the union of the requests that a worker may send to the server.
"""
