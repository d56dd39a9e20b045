"""The stand-in's HTTP side: signing in, limits, the record of calls, and faults on demand."""

import base64
import copy
import itertools
import json
from dataclasses import dataclass

from aiohttp import web

from tests.standins.purview import access, atlas  # noqa: F401 (they register their routes)
from tests.standins.purview.account import APPLICATION
from tests.standins.purview.routing import Call, Rejection, dispatch, require

TENANT = "7e4a47e4-0000-4000-8000-000000000002"
SECRET = "s3cret~&value"
DROP = "drop the connection"
STORE_AND_DROP = "do as asked, and then drop the connection"


@dataclass
class _Interruption:
    when: object
    answers: object


class StandIn:
    def __init__(self, account):
        self.account = account
        self.calls = []
        self.tokens = {}
        """Each valid one, with its scope."""
        self.sign_ins = 0
        self._interruptions = []

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    @property
    def options(self):
        return {
            "url": self.url,
            "login_url": f"{self.url}/login",
            "graph_url": f"{self.url}/graph",
            "tenant_id": TENANT,
            "client_id": "metamend",
            "client_secret": SECRET,
            "requests_per_second": "10000",
        }

    @property
    def writes(self):
        return [call for call in self.calls if call.writes]

    def interrupt(self, when, *answers, forever=False):
        """The next calls that `when` picks get these, in turn.

        Each is a `Rejection`, a bare status from a gateway, a function to run before the call,
        `DROP` or `STORE_AND_DROP`.
        """
        self._interruptions.append(
            _Interruption(when, itertools.cycle(answers) if forever else iter(answers))
        )

    def recover(self):
        self._interruptions.clear()

    async def _handle(self, request):
        if request.path == f"/login/{TENANT}/oauth2/v2.0/token" and request.method == "POST":
            return self._sign_in(await request.post())
        text = await request.text()
        call = Call(request.method, request.path, request.query, json.loads(text or "null"), str(request.url))
        self.calls.append(call)
        answer = next((a for i in self._interruptions if i.when(call) and (a := next(i.answers, None))), None)
        if len(request.raw_path) > self.account.quirks.longest_url:
            answer = 414
        if answer is STORE_AND_DROP:
            dispatch(self.account, call)
        if answer in (DROP, STORE_AND_DROP):
            request.transport.close()
            return web.Response()
        if isinstance(answer, int):
            return web.Response(status=answer, text="<html>Oops</html>", headers={"Retry-After": "0"})
        to_graph = call.path.startswith("/graph/")
        try:
            if isinstance(answer, Rejection):
                raise answer
            if answer:
                answer()
            scope = f"{self.url}/graph/.default" if to_graph else "https://purview.azure.net/.default"
            token = request.headers.get("Authorization", "").removeprefix("Bearer ")
            require(self.tokens.get(token) == scope, "Invalid token.", 401, "Unauthenticated")
            require(not text or request.content_type == "application/json", "Send JSON.", 415)
            forgets = call.writes and self.account.quirks.stores_nothing
            body = dispatch(copy.deepcopy(self.account) if forgets else self.account, call)
        except Rejection as no:
            graph_error = {"error": {"code": no.code, "message": no.words}}
            error = (
                graph_error
                if to_graph
                else {"requestId": "1", "errorCode": no.code, "errorMessage": no.words}
            )
            return web.json_response(error, status=no.status)
        return web.Response(status=204) if body is None else web.json_response(body)

    def _sign_in(self, form):
        given = (form.get("grant_type"), form.get("client_id"), form.get("client_secret"))
        if given != ("client_credentials", "metamend", SECRET):
            words = f"AADSTS7000215: Invalid client secret {form.get('client_secret')}.\r\nTrace ID: 1"
            return web.json_response({"error": "invalid_client", "error_description": words}, status=401)
        self.sign_ins += 1
        claims = base64.urlsafe_b64encode(json.dumps({"oid": APPLICATION}).encode()).decode().rstrip("=")
        token = f"header.{claims}.{self.sign_ins}"
        self.tokens[token] = form["scope"]
        lifetime = "3599" if self.account.quirks.lifetime_as_text else 3599
        return web.json_response({"token_type": "Bearer", "access_token": token, "expires_in": lifetime})
