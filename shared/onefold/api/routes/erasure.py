"""Erasing a contact."""

from onefold import erasure
from onefold.api.routing import API
from onefold.runtime import Tx
from onefold.web.routing import Routes
from onefold.workspaces.keys import ADMINS

routes = Routes(API, "Records")


@routes.post("/contacts/<id>/erase", ADMINS)
def erase_contact(tx: Tx, id: str) -> erasure.Erasure:
    """Deletes the contact, removes its personal data and that of all it absorbed from every copy, and says so.

    Subscribers get `contact.deleted` with `erased`, also for a contact that was deleted earlier.
    The workspace's uploaded import files are deleted. Once it has answered, no request with the erased data starts.
    """
    return erasure.erase_contact(tx, id)
