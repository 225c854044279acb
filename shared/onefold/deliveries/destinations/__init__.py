"""Makes one attempt to get a message to where a connection points.

`destination` picks the `adapter` for a connection. The `webhook` adapter signs each request, and posts it through
`pinned_clients`. `sqs` and `eventbridge` share `aws`, which takes a client from `aws_sessions` that acts in one of the
receiver's `aws_roles`.
"""
