"""The application's own events.

They come from `onefold.publish` in SQL, or over HTTP through `own_events`. Both save them with the same database
functions. SQL cannot check a whole schema, so routing does, and sets the `invalid_events` aside. SQL sends no
nudge, so a host runs the `outbox_watch`.
"""
