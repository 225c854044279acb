"""Plans: what merging some records would do, and its approval.

The `planner` works that out, with `survivorship` picking each value by the workspace's `rules`. `plans` stores the
result, within the limits of `sizes`, and notes its `mentions` of other contacts. `previews` plans without storing.
"""
