"""An import from upload to result: its API, its worker and its stored file."""
