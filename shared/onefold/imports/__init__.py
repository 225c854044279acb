"""Brings in other systems' files.

`jobs` runs an import: `formats` reads the file, `columns` maps it, `values` parses each cell, and `rows` finds and
changes the records.
"""
