"""The server process. Trusted.

Serves MCP, holds the API key and runs git. Reads the root. Writes the state directory and the document cache.
Validates every message from a confined process.
"""
