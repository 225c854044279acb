"""The demo. `command` starts a throwaway server and a `receiver`, gives the `tour`, and may leave `chores` to try."""
