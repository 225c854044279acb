"""A subscription's filter: `parser` turns its JSON into `conditions`, which routing tests on each event."""
