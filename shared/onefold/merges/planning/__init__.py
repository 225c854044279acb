"""Plans: what merging some records would do, and its approval."""
