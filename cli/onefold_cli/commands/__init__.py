"""The commands that `main` lists, but for the demo. Heavy imports are inside the commands, so that --help is quick."""
