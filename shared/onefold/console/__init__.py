"""The console: the web pages for people. Like the API, it calls the domains, and holds no SQL and no rules.

`app` finds the route in `routing`, checks the session and the form with `browser`, and hands a `requests.Request` to a
handler in `pages/`. The handler prepares what to show with `display/`, and returns one of the `replies`. `rendering`
fills in `templates/`, and `assets` serves the style sheets and scripts of `static/`.
"""

from onefold.console.app import RequestHandler

__all__ = ["RequestHandler"]
