"""Turns a view into HTML. Everything is escaped, and no template marks anything as safe."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from onefold.console import assets, routing
from onefold.console.display import comparison, entries, filter_form, formats, kinds, refusals
from onefold.console.display.names import Names
from onefold.console.replies import View
from onefold.console.requests import Request
from onefold.workspaces.keys import Caller


@dataclass(frozen=True)
class Viewer:
    """Who is looking at the page, and in which section. It is empty until the browser has signed in."""

    caller: Caller | None = None
    title: str = ""
    form_token: str = ""
    section: str = ""

    @property
    def is_integration(self) -> bool:
        return self.caller is not None and self.caller.installation_id is not None

    def may(self, route: str) -> bool:
        return self.caller is not None and self.caller.role in routing.CONSOLE.routes[route].roles


def render(view: View, viewer: Viewer, request: Request | None = None, message: str = "") -> str:
    shared: dict[str, Any] = {"viewer": viewer, "may": viewer.may, "request": request, "message": message}
    if request and viewer.caller:
        shared["names"] = Names(request.tx, viewer.caller)
    return environment().get_template(view.template).render(shared | view.context)


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("onefold.console"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.globals.update(url=routing.url, public=routing.public, asset=assets.address, tones=formats.TONES)
    jinja.filters.update({each.__name__: each for each in formats.FILTERS}, name=kinds.name_of, ago=_ago)
    jinja.filters.update(plainly=refusals.plainly, skip_reason=filter_form.skip_reason, sentences=entries.sentences)
    jinja.filters.update(filter_in_words=filter_form.in_words)
    jinja.tests.update(objection=formats.is_objection, loses_a_value=comparison.loses_a_value)
    return jinja


@pass_context
def _ago(context: Context, time: Any) -> str:
    return formats.relative(time, context["request"].tx.now)
