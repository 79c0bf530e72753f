"""The accuracy and speed of `search`. docs/ranking.md has the results."""
