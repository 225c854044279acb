"""Answers one request to the console: route, session, role, form token, transaction, reply."""

import base64
from contextlib import suppress
from typing import Any

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold.api.problems import problem_for
from onefold.api.replies import fitted
from onefold.api.requests import body_of, may_use_secrets
from onefold.console import assets, browser, rendering, routing
from onefold.console.replies import File, Redirect, Reply, View
from onefold.console.requests import Fields, Request
from onefold.errors import Unauthenticated
from onefold.ids import new_id
from onefold.logs import log
from onefold.runtime import Runtime
from onefold.workspaces import sessions
from onefold.workspaces.keys import Caller
from onefold.workspaces.service import get_workspace

HTML = "text/html; charset=utf-8"

Answer = dict[str, Any]


def handle(runtime: Runtime, event: dict[str, Any]) -> Answer:
    return Exchange(runtime, Event(event)).answer()


class Exchange:
    def __init__(self, runtime: Runtime, event: Event) -> None:
        self.runtime = runtime
        self.event = event
        self.id = new_id("req")
        self.cookies = browser.Cookies(event)
        self.reads = event.http_method in ("GET", "HEAD")
        self.scripted = "x-onefold-script" in event.headers
        self.frame = rendering.Frame()

    def answer(self) -> Answer:
        log.set_correlation_id(self.id)
        try:
            return self._dispatch()
        except Exception as error:
            self.cookies.outgoing.clear()  # What they announce was rolled back.
            problem = problem_for(error)
            page = rendering.render(View("problem.html", problem=problem, request_id=self.id), self.frame)
            return self._http(problem.status, File(page, HTML))

    def _dispatch(self) -> Answer:
        if self.event.raw_path == "/":
            return self._redirect(Redirect(routing.ROOT))
        if self.event.raw_path.startswith(assets.PREFIX):  # With no database: the page for its absence needs them.
            return self._http(200, assets.read(self.event.raw_path))
        route, parameters = routing.find(self.event.http_method, self.event.raw_path)
        if not self.reads:
            browser.require_same_origin(self.event)
        session, caller = self.cookies.get("session"), None
        if route.roles is not routing.ANYONE:
            if not (caller := self._identify(session, route.section)):
                return self._redirect(self._to_sign_in())
            caller.require(route.roles)

        query, body = Fields(self.event.raw_query_string), body_of(self.event)
        if may_use_secrets(route.method, route.roles):
            self.runtime.vault.load()
        scope = (caller.workspace_id, caller.key_id, self.id) if caller else ()
        with self.runtime.transaction(*scope) as tx:
            request = Request(tx, self.event.raw_path, query, body, session, caller)
            if caller and not self.reads:
                browser.require_form_token(session, self.event.headers.get("x-form-token") or request.form["token"])
            return self._present(route.handler(request, **parameters), request)

    def _identify(self, session: str, section: str) -> Caller | None:
        """In a transaction of its own, since the handler's belongs to a workspace, which is not known yet."""
        with suppress(Unauthenticated), self.runtime.transaction() as tx:
            caller = sessions.caller_of(tx, session)
            workspace = get_workspace(tx.for_workspace(caller.workspace_id))
            self.frame = rendering.Frame(caller, workspace, browser.form_token(session), section)
            return caller
        return None

    def _to_sign_in(self) -> Redirect:
        here = f"{self.event.raw_path}?{self.event.raw_query_string}".rstrip("?")
        comes_back = self.reads and not self.scripted and here != routing.ROOT
        return Redirect(routing.url("show_sign_in", next=here if comes_back else None))

    def _present(self, reply: Reply, request: Request) -> Answer:
        if isinstance(reply, Redirect):
            return self._redirect(reply)
        if isinstance(reply, View):
            message = "" if self.scripted else self.cookies.take("message")
            reply = File(rendering.render(reply, self.frame, request, message), HTML)
        return self._http(200, reply)

    def _redirect(self, redirect: Redirect) -> Answer:
        if redirect.message:
            self.cookies.set("message", redirect.message)
        if redirect.session is not None:
            self.cookies.set("session", redirect.session)
        # A script's request would follow a 303 by itself, unseen. Given a 204, it sends the whole page there.
        return self._http(204 if self.scripted else 303, File("", HTML, {"Location": redirect.location}))

    def _http(self, status: int, file: File) -> Answer:
        headers = {**browser.HEADERS, "Content-Type": file.content_type, "X-Request-Id": self.id, **file.headers}
        answer = {"statusCode": status, "headers": headers, "cookies": self.cookies.outgoing}
        body = fitted(file.content, may_compress=True)  # Every browser takes gzip.
        if isinstance(body, str):
            return answer | {"body": body, "isBase64Encoded": False}
        headers["Content-Encoding"] = "gzip"
        return answer | {"body": base64.b64encode(body).decode(), "isBase64Encoded": True}
