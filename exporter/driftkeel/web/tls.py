"""TLS for waitress, which has none. Handshakes go on within its loop, so a silent client holds nobody up."""

import errno
import socket
import ssl
import time
from collections.abc import Callable
from typing import Any

from waitress.channel import HTTPChannel

from driftkeel.config.web import TlsServer
from driftkeel.errors import ConfigError

# More than a record holds: bytes that stayed behind in the library would not wake the loop.
_READ_BYTES = 2**15
_VERIFY_MODES = {"VerifyClientCertIfGiven": ssl.CERT_OPTIONAL, "RequireAndVerifyClientCert": ssl.CERT_REQUIRED}


def server_context(settings: TlsServer) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3 if settings.min_version == "TLS13" else ssl.TLSVersion.TLSv1_2
    context.verify_mode = _VERIFY_MODES.get(settings.client_auth_type, ssl.CERT_NONE)
    problem = "cert_file and key_file are not a PEM certificate and its unencrypted key"
    try:
        # Without a password, OpenSSL would ask for one at the terminal.
        context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        if settings.client_ca_file:
            problem = "client_ca_file is not a PEM certificate"
            context.load_verify_locations(settings.client_ca_file)
    except OSError as error:
        cause = problem if isinstance(error, ssl.SSLError) else f"a file cannot be read: {error.strerror}"
        raise ConfigError(f"tls_server_config: {cause}") from None
    return context


class TlsListener(socket.socket):
    """Takes over a listening socket. Each connection gets the certificate that is current."""

    def __init__(self, listener: socket.socket, context: Callable[[], ssl.SSLContext]) -> None:
        super().__init__(fileno=listener.detach())
        self._context = context

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        try:
            return self._context().wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address
        except OSError:
            # The client has left already. To waitress, this means that nobody is waiting.
            connection.close()
            raise BlockingIOError(errno.EAGAIN, "") from None


class TlsChannel(HTTPChannel):
    def handle_read(self) -> None:
        connection: Any = self.socket
        try:
            data = connection.recv(_READ_BYTES)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return
        except OSError:
            data = b""
        if data:
            self.last_activity = time.time()
            self.received(data)
        else:
            self.handle_close()

    def send(self, data: bytes, do_close: bool = True) -> int:
        try:
            return super().send(data, do_close)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return 0
