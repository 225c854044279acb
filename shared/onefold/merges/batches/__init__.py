"""Batches: many plans under one approval, executed one after another."""
