"""Workspaces (`service`), access to them (`keys`, `sessions`, `idempotency`), and notices to their administrators."""
