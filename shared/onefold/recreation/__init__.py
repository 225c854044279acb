"""Recreating a record after a wrong merge. The merge is never reversed: a new record is made from its snapshot.

`trail` follows the absorbed record through the audit log to the record that has its data today. From the `snapshots`,
`splitting` tells which values that survivor gives back, and `belongings` finds the notes, tasks and links. `planning`
puts these together, `writing` carries out the plan, and `erasure` reaches the copies that a new record left behind.
"""
