"""Server process: sub-model backends, the budget and the agent loop."""
