"""A subscription's filter: parsed into conditions, which are tested on each event."""
