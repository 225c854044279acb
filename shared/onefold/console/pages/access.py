"""Signing in and out."""

import re

from onefold.console.replies import Redirect, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, ROOT, public, url
from onefold.errors import Unauthenticated
from onefold.web.routing import ANYONE
from onefold.workspaces import sessions
from onefold.workspaces.keys import INTEGRATIONS, READERS

routes = CONSOLE.section("")  # These pages are not in the navigation.

_AFTER_ROOT = re.compile(r"(/[\w-]+)*(\?[!-~]*)?", re.ASCII)


@routes.get("/sign-in", ANYONE)
def show_sign_in(request: Request) -> View:
    return View("sign_in.html", next=request.query["next"])


@routes.post("/sign-in", ANYONE)
def sign_in(request: Request) -> Redirect:
    session = sessions.sign_in(request.tx, request.form["key"].strip())
    sessions.sign_out(request.tx, request.session)
    wanted, root = request.form["next"], public(ROOT)
    is_ours = wanted.startswith(root) and _AFTER_ROOT.fullmatch(wanted.removeprefix(root))
    return Redirect(wanted if is_ours else root, session=session)


@routes.get("/enter", ANYONE)
def follow_link(request: Request) -> Redirect:
    """A second click on the link is harmless in the browser that it signed in."""
    try:
        session = sessions.follow_link(request.tx, request.query["token"])
    except Unauthenticated as refusal:
        return Redirect(public(ROOT), refusal.detail)
    sessions.sign_out(request.tx, request.session)
    return Redirect(public(ROOT), session=session)


@routes.post("/sign-out", READERS | INTEGRATIONS)
def sign_out(request: Request) -> Redirect:
    sessions.sign_out(request.tx, request.session)
    return Redirect(url("show_sign_in"), "Signed out.", session="")
