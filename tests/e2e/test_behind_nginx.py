"""The nginx configuration in the docs, with TLS and a path, in front of a real server. It needs nginx."""

import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import HTTPCookieProcessor, HTTPSHandler, ProxyHandler, build_opener

import pytest
import trustme

from onefold.imports.models import PART_BYTES
from tests.e2e.machine import Machine
from tests.e2e.processes import eventually
from tests.support.docs import examples

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


@contextmanager
def nginx(folder, port, upstream):
    """Runs the documented configuration, with only its addresses and its files' folders changed."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "chain.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    (site,) = examples("server.md", "nginx")
    for documented, ours in {
        "127.0.0.1:8420": upstream,
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/onefold": folder,
        "/var/log/nginx": folder,
    }.items():
        assert documented in site
        site = site.replace(documented, str(ours))
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/onefold.log; events {{}}"
        f"http {{ access_log off; {temporary}\n{site}}}"
    )
    with subprocess.Popen([NGINX, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: not socket.create_connection(("127.0.0.1", port)).close(), despite=ConnectionError)
            yield
        finally:
            process.terminate()


def test_a_large_import_the_api_and_the_console_work_through_the_documented_proxy(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    machine, public = Machine(tmp_path), f"https://127.0.0.1:{port}/onefold"
    rows = [f"Person,p{number}@example.com,crm/{number},{'x' * 60_000}\n" for number in range(150)]
    assert (tmp_path / "people.csv").write_text("".join(["First Name,Email,ID,Remarks\n", *rows])) > 2 * PART_BYTES
    with (
        machine.serve(tmp_path / "data", options=("--host", "127.0.0.2"), ONEFOLD_PUBLIC_URL=public) as server,
        nginx(tmp_path, port, f"127.0.0.2:{server.port}"),
    ):
        assert server.url == f"http://127.0.0.2:{server.port}"
        remote = {
            "ONEFOLD_URL": public,
            "ONEFOLD_KEY": server.address.key,
            "SSL_CERT_FILE": f"{tmp_path}/authority.pem",
        }
        assert machine.json("import", "people.csv", "--source", "crm", **remote)["created"] == 150
        assert machine.run("export", **remote).count("x" * 60_000) == 150

        cookies, tls = CookieJar(), ssl.create_default_context(cafile=tmp_path / "authority.pem")
        browser = build_opener(ProxyHandler({}), HTTPSHandler(context=tls), HTTPCookieProcessor(cookies))
        link = machine.run("console", "--data", server.data).strip()
        with browser.open(link) as page:
            assert page.url == f"{public}/console"
            style = re.search(r'href="(/onefold/[^"]+\.css)"', page.read().decode())[1]
        assert [(cookie.secure, cookie.path) for cookie in cookies] == [(True, "/onefold/console")]
        browser.open(f"https://127.0.0.1:{port}{style}").close()

        browser.addheaders = [("Authorization", f"Bearer {server.address.key}")]
        with browser.open(f"{public}/v1/contacts/{quote('crm:crm/7', safe='')}") as contact:
            assert b"p7@example.com" in contact.read()

        server.process.terminate()
        server.process.wait()
        with pytest.raises(HTTPError, match="502") as refused:
            browser.open(link)
        refused.value.close()
    assert link.partition("token=")[2] not in (tmp_path / "onefold.log").read_text()
