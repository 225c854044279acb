"""Onefold on AWS: `handlers` and `workers` wrap each Lambda, and `runtime` builds the edges from `settings`."""
