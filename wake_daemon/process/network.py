"""`HOST:PORT` addresses, listening sockets, and the certificates that we trust."""

import socket
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from wake_daemon.errors import ConfigError, WakeDaemonError


class Address(NamedTuple):
    """Where a server listens. As text it is `HOST:PORT`, with an IPv6 host in brackets."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    host = host.removeprefix("[").removesuffix("]")
    if not (host and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise ValueError("expected HOST:PORT, such as 127.0.0.1:8787")
    return Address(host, int(port))


def listen_option(text: str) -> Address:
    try:
        return parse_address(text)
    except ValueError as error:
        raise ConfigError(f"--listen {text!r}: {error}") from None


def listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise WakeDaemonError(f"cannot listen on {address}: {cause}") from None


def address_of(listener: socket.socket) -> Address:
    return Address(*listener.getsockname()[:2])


def client_context(certificates: Mapping[str, str]) -> ssl.SSLContext | bool:
    """aiohttp's `ssl` argument, for the `Settings.certificates`. True is its default context."""
    if not certificates:
        return True
    context = ssl.create_default_context()
    file, folder = certificates.get("SSL_CERT_FILE"), certificates.get("SSL_CERT_DIR")
    try:
        context.load_verify_locations(file, folder)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise ConfigError(f"SSL_CERT_FILE={file!r} in the env file: {cause}") from None
    return context


def cause_of(error: BaseException | None) -> str:
    """OpenSSL's words, less the host name that some of them end with."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.partition(", certificate is not valid for")[0]
    return str(getattr(error, "reason", None) or "no reason given").lower().replace("_", " ")
