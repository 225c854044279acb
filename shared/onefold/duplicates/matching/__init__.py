"""The rules for comparing two records, in plain Python. Scans, checks and imports share them.

`fields` defines the terms. `names`, `channels` and `addresses` compare one kind of value each, with the help of `text`
and `vocabulary`. `contacts` and `organizations` combine them into profiles. `model` turns the comparisons into odds,
which `single_record` applies to one record.
"""
