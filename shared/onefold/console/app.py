"""Answers one request to the console: checks the session, the role and the form's token, and runs the handler."""

from contextlib import suppress

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold.console import assets, browser, pages, rendering, repeats, routing  # noqa: F401 (the pages fill the router)
from onefold.console.display import refusals
from onefold.console.replies import File, Redirect, Reply, View
from onefold.console.requests import Fields, Request
from onefold.errors import Unauthenticated
from onefold.integrations import installations, manifests
from onefold.runtime import Runtime, Tx
from onefold.web.payloads import Payload, request_body
from onefold.web.problems import problem_for
from onefold.web.responses import response
from onefold.web.routing import ANYONE
from onefold.workspaces import sessions
from onefold.workspaces.keys import Caller
from onefold.workspaces.service import get_workspace

HTML = "text/html; charset=utf-8"


class RequestHandler:
    """One is made for each request."""

    def __init__(self, runtime: Runtime, event: Event, request_id: str) -> None:
        self.runtime = runtime
        self.event = event
        self.request_id = request_id
        self.public_url = runtime.settings.public_url
        self.cookies = browser.Cookies(event, self.public_url)
        self.is_read = event.http_method in ("GET", "HEAD")
        self.is_from_script = "x-onefold-script" in event.headers
        self.viewer = rendering.Viewer()

    def answer(self) -> Payload:
        with routing.links_under(self.public_url.path if self.public_url else ""):
            return self._answer()

    def _answer(self) -> Payload:
        try:
            return self._dispatch()
        except Exception as error:
            self.cookies.outgoing.clear()  # They would announce a change that was rolled back.
            problem = problem_for(error)
            lines = refusals.explain(problem, self.runtime, self.viewer.caller)
            view = View("problem.html", problem=problem, lines=lines, request_id=self.request_id)
            return self._response(problem.status, File(rendering.render(view, self.viewer), HTML))

    def _dispatch(self) -> Payload:
        if self.event.raw_path == "/":
            return self._redirect(Redirect(routing.public(routing.ROOT)))
        if self.event.raw_path.startswith(assets.PREFIX):
            # These need no database, so the page that says the database is down still has its styles.
            return self._response(200, assets.read(self.event.raw_path))
        route, parameters = routing.find(self.event.http_method, self.event.raw_path)
        if not self.is_read:
            browser.require_same_origin(self.event, self.public_url)
        session, caller = self.cookies.get("session"), None
        if route.roles is not ANYONE:
            if not (caller := self._identify(session, route.tag)):
                if self.is_from_script and route.name != "sign_out":  # Leaving the page would lose what was typed.
                    raise Unauthenticated("Your session has ended.", code="session_ended")
                return self._redirect(self._to_sign_in())
            caller.require(route.roles)

        query, body = Fields(self.event.raw_query_string), request_body(self.event.raw_event)
        idempotency_key = self.event.headers.get("idempotency-key") if caller and not self.is_read else None
        if route.may_use_secrets or idempotency_key:
            self.runtime.vault.load()
        scope = (caller.workspace_id, caller.key_id, self.request_id, caller.installation_id) if caller else ()
        with self.runtime.transaction(*scope) as tx:
            request = Request(tx, routing.public(self.event.raw_path), query, body, session, caller)
            if caller and not self.is_read:
                browser.require_form_token(session, self.event.headers.get("x-form-token") or request.form["token"])

            def work() -> Redirect | File:
                return self._rendered(route.handler(request, **parameters), request)

            reply = repeats.once(request, idempotency_key, work) if idempotency_key else work()
            return self._redirect(reply) if isinstance(reply, Redirect) else self._response(200, reply)

    def _identify(self, session: str, section: str) -> Caller | None:
        """Finds who is signed in. The handler's transaction cannot do it, since that needs the caller's workspace."""
        with suppress(Unauthenticated), self.runtime.transaction() as tx:
            caller = sessions.caller_of(tx, session)
            title = _title(tx.for_workspace(caller.workspace_id), caller)
            self.viewer = rendering.Viewer(caller, title, browser.form_token(session), section)
            return caller
        return None

    def _to_sign_in(self) -> Redirect:
        here = f"{self.event.raw_path}?{self.event.raw_query_string}".rstrip("?")
        returns_here = self.is_read and here != routing.ROOT
        return Redirect(routing.url("show_sign_in", next=routing.public(here) if returns_here else None))

    def _rendered(self, reply: Reply, request: Request) -> Redirect | File:
        if not isinstance(reply, View):
            return reply
        message = "" if self.is_from_script else self.cookies.take("message")
        return File(rendering.render(reply, self.viewer, request, message), HTML)

    def _redirect(self, redirect: Redirect) -> Payload:
        if redirect.message:
            self.cookies.set("message", redirect.message)
        if redirect.session is not None:
            self.cookies.set("session", redirect.session)
        # A script's `fetch` would follow a 303 in the background. Given a 204, the script loads the new page instead.
        return self._response(204 if self.is_from_script else 303, File("", HTML, {"Location": redirect.location}))

    def _response(self, status: int, file: File) -> Payload:
        headers = {**browser.headers(self.public_url), "Content-Type": file.content_type, **file.headers}
        reply = response(status, file.content, headers, may_compress=True)  # Every browser takes gzip.
        return reply | {"cookies": self.cookies.outgoing}


def _title(tx: Tx, caller: Caller) -> str:
    """An integration's key cannot read the workspace, so its pages carry the integration's name."""
    if not caller.installation_id:
        return get_workspace(tx).name
    return manifests.get_integration(tx, installations.get_installation(tx, caller.installation_id).integration_id).name
