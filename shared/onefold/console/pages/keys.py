"""API keys."""

from onefold.console.replies import Redirect, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.workspaces import keys
from onefold.workspaces.keys import ADMINS

routes = CONSOLE.section("keys")


@routes.get("/keys", ADMINS)
def list_keys(request: Request) -> View:
    return View("keys.html", page=keys.list_keys(request.tx, request.page_query))


@routes.post("/keys", ADMINS)
def create_key(request: Request) -> View:
    wanted = request.form.parse(keys.KeyRequest)
    key = keys.create_key(request.tx, keys.Role(wanted.role), name=wanted.name)
    return View("secret.html", what="API key", secret=key.key, done=url("list_keys"))


@routes.post("/keys/<id>/revoke", ADMINS)
def revoke_key(request: Request, id: str) -> Redirect:
    keys.revoke_key(request.tx, id)
    return Redirect(url("list_keys"), "The key was revoked, and its sessions have ended.")
