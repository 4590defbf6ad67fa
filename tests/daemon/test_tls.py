"""Wakes over https, to a receiver with a certificate of its own."""

import ssl
from types import SimpleNamespace

import anyio
import pytest
from aiohttp import test_utils, web

from wake_daemon.config.settings import load_settings
from wake_daemon.delivery.daemon.dispatcher import Dispatcher
from wake_daemon.errors import ConfigError
from wake_daemon.process.clock import wall_clock

MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
)


async def test_the_env_file_names_whom_to_trust_and_a_failure_its_cause(tmp_path, monkeypatch):
    await anyio.run_process(MAKE_CERTIFICATE.split(), cwd=tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("WAKE_ENV_FILE", str(tmp_path / "env"))

    async def accept(request):
        return web.Response(status=202)

    async def failure(env_file):
        (tmp_path / "env").write_text(env_file)
        async with Dispatcher(load_settings(), wall_clock) as dispatcher:
            wake = SimpleNamespace(body=b"{}", headers={})
            return (
                await dispatcher.post(
                    SimpleNamespace(uses_daemon_key=False, url=f"https://127.0.0.1:{server.port}/"),
                    wake,
                )
            ).failure

    server = test_utils.RawTestServer(accept)
    await server.start_server(ssl=context)
    async with server:
        assert "signed certificate" in (await failure("")).detail
        assert await failure(f"SSL_CERT_FILE={tmp_path}/cert") is None
        with pytest.raises(ConfigError, match=r"SSL_CERT_FILE.*no PEM"):
            await failure(f"SSL_CERT_FILE={tmp_path}/key")
