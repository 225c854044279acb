"""Prepares the domain's data for the templates.

`formats` spells single values, `kinds` has the words and links of each kind of record, and `names` replaces ids with
names. `comparison` lays out the records of a merge, `charts` a day of deliveries, and `record_form` the form in which
a record is edited. `review_form` and `rule_forms` read and fill the forms of a review and of the rules.
"""
