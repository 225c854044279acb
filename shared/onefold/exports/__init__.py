"""Export: a workspace's records as a file.

`export` takes the request and writes one page of it. `records` reads the records, `flat` gives each custom field and
each source's id a column, `id_map` lists a source's merged ids, and `attachments` lists notes or tasks.
"""
