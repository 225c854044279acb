"""An import's life. `service` takes the requests, and `worker` gives each due import a `turn`.

The first turn is spent `reading` the file into `storage`, and the others write its rows. `problems` lists the rejects.
"""
