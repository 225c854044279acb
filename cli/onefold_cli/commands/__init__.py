"""A module for each command that `main` lists. Heavy imports are inside the commands, so that --help is quick."""
