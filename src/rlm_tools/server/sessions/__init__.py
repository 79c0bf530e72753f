"""Server process: session lifecycle, limits, storage and the handlers of worker requests."""
