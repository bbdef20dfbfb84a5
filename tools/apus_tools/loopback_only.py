"""A plugin for pytest that keeps an outside suite from looking up any host but loopback."""

import sys


def refuse_other_hosts(event: str, details: tuple[object, ...]) -> None:
    if event == "socket.getaddrinfo" and details[0] != "127.0.0.1":
        raise PermissionError(f"the suite may reach 127.0.0.1, and not {details[0]}")


sys.addaudithook(refuse_other_hosts)
