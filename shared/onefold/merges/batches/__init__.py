"""Batches: many plans under one approval. Each has its own attempt and transaction, so one failure stops no other.

`batches` has what users ask for, and `batch_runs` works through the plans once they are approved.
"""
