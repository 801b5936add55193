"""A run as units of work: what they are, where they are done, and how they are kept."""
