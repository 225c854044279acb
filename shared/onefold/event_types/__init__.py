"""The types of event that a workspace has, each with the JSON Schema of its `data`.

The `catalog` lists them all: those of each kind of record, and the application's own, which `registration` adds.
`schemas` reads what a schema says about its fields, `compatibility` decides how one may change, and `validation`
checks data against one.
"""
