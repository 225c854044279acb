"""From the queue to the destination: the worker that sends, and what each answer leads to."""
