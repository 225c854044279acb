"""Each connection's waiting deliveries: their order, who may send them, and when."""
