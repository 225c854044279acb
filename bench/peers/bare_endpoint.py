"""The least that could answer `GET /v1/contacts/{id}`: an ASGI function that runs Onefold's two statements.

It has no framework, routing, roles, limits or transaction. The benchmark passes the statements in the environment.
"""

import hashlib
import json
import os
from datetime import UTC, datetime

from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

FIND_KEY, FIND_CONTACT = json.loads(os.environ["STATEMENTS"])

pool = AsyncConnectionPool(
    os.environ["DATABASE_URL"],
    min_size=1,
    max_size=10,
    open=False,
    kwargs={"autocommit": True, "row_factory": dict_row, "application_name": "bare"},
)


async def app(scope, receive, send):
    if scope["type"] == "lifespan":
        await receive()
        await pool.open(wait=True)
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await pool.close()
        return await send({"type": "lifespan.shutdown.complete"})
    secret = dict(scope["headers"])[b"authorization"].removeprefix(b"Bearer ")
    values = {"value": hashlib.sha256(secret).hexdigest(), "now": datetime.now(UTC)}
    async with pool.connection() as connection:
        key = await (await connection.execute(FIND_KEY, values)).fetchone()
        values = {"workspace": key["workspace_id"], "id": scope["path"].rpartition("/")[2]}
        contact = await (await connection.execute(FIND_CONTACT, values)).fetchone()
    body = json.dumps(contact, default=str).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200 if contact else 404, "headers": headers})
    return await send({"type": "http.response.body", "body": body})
