"""What the API and the console share, in the order that a request meets it.

`payloads` limits the size of what comes in and goes out. `routing` finds the handler for a method and a path.
`problems` turns an error into a status and an explanation. `responses` builds what goes back to the gateway.
"""
