"""Uses sockets as real programs do.

The arguments are three ports at api.test: of an HTTPS server, an echo server, and one that resets a connection.
"""
import asyncio, contextlib, ctypes, errno, fcntl, os, select, signal, socket, ssl, struct, subprocess, sys, threading
import urllib.request
from socket import AF_INET6, AF_UNIX, IPPROTO_TCP, SOCK_DGRAM, SOL_SOCKET

secure, echo, cut = map(int, sys.argv[1:])


def fails(code, action, *arguments):
    try:
        action(*arguments)
    except OSError as e:
        assert e.errno == code, e
    else:
        raise AssertionError(f"{action} succeeded")


assert urllib.request.urlopen(f"https://api.test:{secure}").read() == b"hello"
with ssl.create_default_context().wrap_socket(socket.socket(), server_hostname="api.test") as s:
    s.connect(("api.test", secure))

# What was set before connect holds after it: options, the mode, a copy, and a place in an epoll set.
s = socket.socket()
s.setsockopt(IPPROTO_TCP, socket.TCP_NODELAY, 1)
s.setsockopt(SOL_SOCKET, socket.SO_KEEPALIVE, 1)
s.setblocking(False)
copy, poll = os.dup(s.fileno()), select.epoll()
poll.register(s, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
poll.poll(0)
address = (socket.gethostbyname("api.test"), echo)
assert s.connect_ex(address) in (0, errno.EINPROGRESS)
assert poll.poll(60)[0][1] == select.EPOLLOUT
assert s.connect_ex(address) in (0, errno.EISCONN)
assert s.getsockopt(IPPROTO_TCP, socket.TCP_NODELAY) and s.getsockopt(SOL_SOCKET, socket.SO_KEEPALIVE)
assert s.getpeername() == address and s.getsockname()[1] != 0
fails(errno.EAGAIN, s.recv, 1)
copy = socket.socket(fileno=copy)
assert (copy.family, copy.type, copy.proto) == (socket.AF_INET, socket.SOCK_STREAM, IPPROTO_TCP)
copy.send(b"x")
while not poll.poll(60)[0][1] & select.EPOLLIN:
    pass
assert s.recv(1) == b"x"

# A cut connection is an error, and one that ends in good order is not, whatever the size of the buffer.
with socket.create_connection(("api.test", cut)) as s:
    assert s.recv(4) == b"half"
    s.send(b"\0\n")
    fails(errno.ECONNRESET, s.recv, 1)
with socket.create_connection(("api.test", echo), timeout=60) as s:
    s.setsockopt(SOL_SOCKET, socket.SO_SNDBUF, 16384)
    data = b"\0\n" + os.urandom(1 << 20)
    threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()
    assert s.makefile("rb").read() == data

# A listener stays open on its way through a socket.
sender, receiver = socket.socketpair()
with socket.create_server(("127.0.0.1", 0)) as listener:
    address = listener.getsockname()
    socket.send_fds(sender, [b"x"], [listener.fileno()])
with socket.create_connection(address) as s, socket.socket(fileno=socket.recv_fds(receiver, 1, 1)[1][0]) as listener:
    assert listener.accept()[1] == s.getsockname()

# A listener works in a child after its parent has closed it, and its port is free when both have.
listener = socket.create_server(("127.0.0.1", 0))
address = listener.getsockname()
fails(errno.EADDRINUSE, socket.socket().bind, address)
child = os.fork()
if child == 0:
    conn, peer = listener.accept()
    conn.send(str(peer).encode())
    conn.recv(1)
    os._exit(0)
listener.close()
with socket.create_connection(address) as s:
    assert s.recv(99).decode() == str(s.getsockname())
os.waitpid(child, 0)
fails(errno.ECONNREFUSED, socket.socket().connect, address)
socket.create_server(address).close()

with socket.create_server(("::", 0), family=AF_INET6, dualstack_ipv6=True) as listener:
    s = socket.create_connection(("127.0.0.1", listener.getsockname()[1]))
    assert listener.accept()[1][0] == "::ffff:127.0.0.1"
    waiter = threading.Thread(target=fails, args=(errno.EINVAL, listener.accept))
    waiter.start()
    listener.shutdown(socket.SHUT_RDWR)
    waiter.join()


async def many():
    async def answer(reader, writer):
        writer.write(await reader.readline())
        writer.close()

    async def ask(port, line):
        reader, writer = await asyncio.open_connection("localhost", port)
        writer.write(line)
        assert await reader.read() == line
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    for _ in range(8):
        await asyncio.gather(*(ask(server.sockets[0].getsockname()[1], b"%d\n" % i) for i in range(50)))


asyncio.run(many())
assert copy.getpeername()[1] == echo  # and is not forgotten with those that were closed

one, other = socket.socket(type=SOCK_DGRAM), socket.socket(type=SOCK_DGRAM)
one.bind(("127.0.0.1", 0))
other.sendto(b"ping", one.getsockname())
data, sender = one.recvfrom(9)
one.sendmsg([data, b"pong"], [], 0, sender)
assert other.recvmsg(99) == (b"pingpong", [], 0, one.getsockname())
with socket.socket(type=SOCK_DGRAM) as fresh:
    fresh.sendmsg([b"flagged"], [], socket.MSG_DONTWAIT, one.getsockname())
    assert one.recv(9) == b"flagged"

    # Each datagram goes to its own address, whatever the flags, and whatever was sent before it.
    assert fresh.sendmsg([b"qui", b"et"], [], socket.MSG_NOSIGNAL, ("127.0.0.1", other.getsockname()[1])) == 5
    assert other.recv(9) == b"quiet"
    fails(errno.EDESTADDRREQ, fresh.sendmsg, [b"nowhere"])
    fails(errno.EMSGSIZE, fresh.sendto, bytes(70000), one.getsockname())
    fresh.connect(one.getsockname())
    fresh.sendto(b"aside", ("127.0.0.1", other.getsockname()[1]))
    fresh.send(b"peer")
    assert (one.recv(9), other.recv(9)) == (b"peer", b"aside")

    kept = []

    def pin(data):
        kept.append(ctypes.create_string_buffer(data))
        return ctypes.addressof(kept[-1])

    def message(data, to):
        name = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", to.getsockname()[1], 127, 0, 0, 1)
        return struct.pack("PIPN24xI4x", pin(name), len(name), pin(struct.pack("PN", pin(data), len(data))), 1, 0)

    both = ctypes.create_string_buffer(message(b"first", one) + message(b"second", other))
    assert ctypes.CDLL(None).sendmmsg(fresh.fileno(), both, 2, socket.MSG_NOSIGNAL) == 2
    assert struct.unpack_from("56xI60xI", both) == (5, 6) and (one.recv(9), other.recv(9)) == (b"first", b"second")

for name in ("/tmp/own.sock", "\0own", "\0own", ""):
    with socket.socket(AF_UNIX) as listener, socket.socket(AF_UNIX) as s:
        listener.bind(name)
        listener.listen()
        assert os.fsdecode(listener.getsockname()) == name or not name
        s.connect(listener.getsockname())
        listener.accept()[0].send(b"x")
        assert s.recv(1) == b"x"

assert socket.if_nameindex() == [(1, "lo")] and socket.if_nametoindex("lo") == 1 and socket.if_indextoname(1) == "lo"
fails(errno.ENXIO, socket.if_indextoname, 2)
assert fcntl.ioctl(one, 0x8915, b"lo".ljust(40, b"\0"))[20:24] == socket.inet_aton("127.0.0.1")  # SIOCGIFADDR
assert fcntl.ioctl(one, 0x8912, bytes(16))[0] == 40  # SIOCGIFCONF has one entry
assert socket.gethostname() == "mcpcage"

for kill in (os.kill, os.killpg):
    child = subprocess.Popen(["/bin/sleep", "60"], start_new_session=True)
    kill(child.pid, signal.SIGTERM)
    assert child.wait() == -signal.SIGTERM

# musl signals a thread with tkill.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
waiter = threading.Thread(target=signal.sigwait, args=([signal.SIGUSR1],), daemon=True)
waiter.start()
tkill = {"x86_64": 200, "aarch64": 130}[os.uname().machine]
assert ctypes.CDLL(None).syscall(tkill, waiter.native_id, signal.SIGUSR1) == 0
waiter.join()

with contextlib.suppress(PermissionError):  # the parent is alive
    os.kill(os.getppid(), 0)
print("python works")
