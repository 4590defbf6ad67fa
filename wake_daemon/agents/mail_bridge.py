"""The mail server that an agent starts in its sandbox. It only passes bytes to `mail_relay`.

It runs as a script under `python -IS`, so it can import only the standard library.
"""

import os
import socket
import sys
import threading
from contextlib import suppress


def main() -> None:
    """The one argument is the relay's port."""
    relay = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    relay.sendall(os.environ["WAKE_MCP_TOKEN"].encode() + b"\n")

    def pass_requests() -> None:
        with suppress(OSError):
            while requests := os.read(0, 2**16):
                relay.sendall(requests)
            relay.shutdown(socket.SHUT_WR)

    threading.Thread(target=pass_requests, daemon=True).start()
    with suppress(OSError):
        while answers := relay.recv(2**16):
            sys.stdout.buffer.write(answers)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
