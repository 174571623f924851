"""Run a rule: on a recorded episode with validated input, live in a world, or step by step."""
