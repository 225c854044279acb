"""Files of notes or tasks. `columns` recognises and maps one, `parsing` reads its cells, `owners` finds each row's
record, and `batches` writes them.
"""
