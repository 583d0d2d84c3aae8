"""Fits Python to mcpcage's cage on macOS. This is no barrier: the cage refuses whatever goes around it."""

import importlib.machinery
import importlib.util
import io
import os
import sys

RELAY_PORT, CREDENTIALS = RELAY


def use_relay(socket):
    """Sends each TCP connection to the relay. The cage has no resolver, so a name gets an address that stands for it."""
    base, lookup = socket.socket.__base__, socket.getaddrinfo
    names, aliases = {}, {}

    def address_of(name):
        name = name.decode() if isinstance(name, (bytes, bytearray)) else name
        if not name or ":" in name or not name.strip("0123456789."):
            return name
        if name == "localhost":
            return "127.0.0.1"
        alias = aliases.setdefault(name, "127.77.%d.%d" % divmod(len(aliases) % 65000 + 1, 256))
        names[alias] = name
        return alias

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        if not flags & socket.AI_NUMERICHOST:
            host = address_of(host)
        return lookup(host, port, family, type, proto, flags & ~socket.AI_ADDRCONFIG)

    def connect(self, address):
        if self.family not in (socket.AF_INET, socket.AF_INET6) or self.type != socket.SOCK_STREAM:
            return base.connect(self, address)
        host, port = names.get(address[0], address[0]) or "localhost", address[1]
        if port == RELAY_PORT and host in ("127.0.0.1", "localhost"):
            return base.connect(self, ("127.0.0.1", port))
        target = "%s:%d" % ("[%s]" % host if ":" in host else host.encode("idna").decode(), port)
        request = "CONNECT %s HTTP/1.1\r\nHost: %s\r\nProxy-Authorization: Basic %s\r\nMcpcage-Silent: 1\r\n\r\n"
        timeout = self.gettimeout()
        self.settimeout(30)  # loopback answers at once, so not even an event loop waits
        try:
            base.connect(self, ("127.0.0.1" if self.family == socket.AF_INET else "::ffff:127.0.0.1", RELAY_PORT))
            base.sendall(self, (request % (target, target, CREDENTIALS)).encode())
        finally:
            self.settimeout(timeout)

    def connect_ex(self, address):
        try:
            connect(self, address)
        except OSError as error:
            return error.errno
        return 0

    socket.getaddrinfo, socket.gethostbyname = getaddrinfo, address_of
    socket.socket.connect, socket.socket.connect_ex = connect, connect_ex


def skip_hidden_files(dotenv):
    """The MCP SDK loads .env unasked, and would end at one that the cage hides."""

    def open_or_empty(*args, **options):
        try:
            return open(*args, **options)
        except PermissionError:
            print("mcpcage hides %s from the server; to show it, grant it by name with --read" % args[0], file=sys.stderr)
            return io.StringIO()

    dotenv.open = open_or_empty


class AfterImport:
    """Changes a module only if the program imports it."""

    changes = {"dotenv.main": skip_hidden_files}

    def find_spec(self, name, path=None, target=None):
        spec = name in self.changes and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        run = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (run(module), self.changes[name](module))
        return spec


sys.meta_path.insert(0, AfterImport())
if RELAY_PORT:
    import socket

    use_relay(socket)

# The interpreter may have a sitecustomize of its own, as Homebrew's has.
here = os.path.dirname(__file__)
own = importlib.machinery.PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != here])
if own:
    own.loader.exec_module(importlib.util.module_from_spec(own))
