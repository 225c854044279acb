"""Scores and groups records, many at once. It loads NumPy, which is slow, so callers import it late.

`scan` calls the steps in order: `table` encodes the records, `candidates` picks the pairs to compare from their
`sketches`, `pairs` compares them, `learning` fits the model, `grouping` joins pairs into groups, `parts` scores each
group and its surer parts, and `proposals` explains them. A check and a scan of the changes take the same steps,
with the last full scan's model.
"""
