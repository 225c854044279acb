"""Export: a workspace's records as a file."""
