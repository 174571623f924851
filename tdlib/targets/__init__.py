"""What to learn towards: returns, traces, off-policy returns and advantages."""
