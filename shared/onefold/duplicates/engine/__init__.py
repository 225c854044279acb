"""Matches a whole workspace at once. This is the only code that loads NumPy, so only a running scan imports it.

`scan` calls the steps in order: `table` encodes the records, `candidates` picks the pairs to compare, `pairs` compares
them, `learning` fits the model, `grouping` joins pairs into groups, and `proposals` scores and explains the groups.
"""
