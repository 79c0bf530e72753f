"""Speed, memory and endurance, beside the tools that a user would run instead. docs/benchmarks.md has the results."""
