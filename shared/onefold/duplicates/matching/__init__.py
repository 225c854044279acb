"""The rules for comparing two records, in plain Python. Scans, checks and imports share them.

`fields` defines the terms. `names`, `scripts`, `channels` and `addresses` compare one kind of value each, with the help
of `text` and `vocabulary`. `contacts` and `organizations` combine them into profiles, to which `ruled` adds the fields
of a workspace's matching rules. `model` turns the comparisons into odds.
"""
