"""Which certificates an outgoing connection trusts, and why its handshake failed."""

import ssl
from collections.abc import Mapping

from wake_daemon.errors import ConfigError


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
