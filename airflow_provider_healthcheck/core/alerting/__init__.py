"""Who is told about what, and when: incidents, messages and their form on each channel."""
