"""Deliveries on request: sending some again, or making those that a subscription missed."""
