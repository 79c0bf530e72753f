"""Worker process: resolves definitions, references, imports and inheritance."""
