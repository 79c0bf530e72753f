"""Checks against real MCP clients and real model servers, which are too slow to install for the test suite."""
