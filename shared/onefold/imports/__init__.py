"""Brings in other systems' files.

`jobs` runs an import: `formats` reads the file, `columns` maps it, `values` parses each cell, and `rows` finds and
changes the records. `attachments` does the last three for notes and tasks. `own_files` reads the files that Onefold
wrote, and `upsert` does for one request what a row does.
"""
