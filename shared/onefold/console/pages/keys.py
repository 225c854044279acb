"""API keys."""

from datetime import timedelta

from onefold.console.replies import Redirect, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.integrations import installations
from onefold.paging import MAX_PAGE_ROWS
from onefold.workspaces import keys
from onefold.workspaces.keys import ADMINS

LIFETIMES = {f"In {days} days": timedelta(days) for days in (7, 30, 90, 365)}
LIFETIME_CHOICES = [(each, each) for each in ("Never", *LIFETIMES)]

routes = CONSOLE.section("keys")


@routes.get("/keys", ADMINS)
def list_keys(request: Request) -> View:
    installed = installations.list_installations(request.tx, installations.InstallationQuery(limit=MAX_PAGE_ROWS))
    return View(
        "keys.html",
        page=keys.list_keys(request.tx, request.page_query),
        installations=installed.data,
        is_last_admin=not keys.has_admin_besides(request.tx, request.caller.key_id),
        lifetimes=LIFETIME_CHOICES,
    )


@routes.post("/keys", ADMINS)
def create_key(request: Request) -> View:
    # For another role the list of installations is hidden, but a browser still sends what was chosen in it.
    unused = {} if request.form["role"] == keys.Role.INTEGRATION else {"installation_id": None}
    lifetime = LIFETIMES.get(request.form["lifetime"])
    wanted = request.form.parse(keys.KeyRequest, expires_at=lifetime and request.tx.now + lifetime, **unused)
    key = keys.create_requested_key(request.tx, wanted)
    return View("secret.html", what="API key", secret=key.key, done=url("list_keys"))


@routes.post("/keys/<id>/revoke", ADMINS)
def revoke_key(request: Request, id: str) -> Redirect:
    keys.revoke_key(request.tx, id)
    return Redirect(url("list_keys"), "The key was revoked, and its sessions have ended.")
