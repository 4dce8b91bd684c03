"""A load whose requests arrive at random times, however slowly they are answered."""

import gc
import random
import select
import socket
import sys
import time

CONNECTIONS = 200
END_OF_CHUNKS = b"\r\n0\r\n\r\n"


def run(port, request, rate, seconds):
    """Sends `request` `rate` times a second. Returns the sorted latencies, in seconds.

    Each is counted from when its request was due, so a wait for a free connection is part of it.
    """
    rng = random.Random(1)
    sockets = [socket.create_connection(("127.0.0.1", port)) for _ in range(CONNECTIONS)]
    idle, busy, latencies = list(sockets), {}, []
    by_descriptor = {s.fileno(): s for s in sockets}
    gc.disable()  # Its pauses would count as the server's.
    with select.epoll() as poller:
        for connection in sockets:
            poller.register(connection, select.EPOLLIN)
        due = time.perf_counter()
        end = due + seconds
        while due < end or busy:
            now = time.perf_counter()
            if now > end + 15:
                sys.exit("the server has stopped answering")
            can_send = due < end and idle
            if can_send and due <= now:
                connection = idle.pop()
                busy[connection] = (due, b"")
                connection.sendall(request)
                due += rng.expovariate(rate)
                continue
            # epoll's own timeout is in whole milliseconds.
            select.select([poller], [], [], due - now if can_send else 1)
            for descriptor, _ in poller.poll(0):
                connection = by_descriptor[descriptor]
                data = connection.recv(1 << 18) or sys.exit("the server closed a connection")
                began, seen = busy[connection]
                if not seen and not data.startswith(b"HTTP/1.1 200"):
                    sys.exit(f"a request failed: {data[:200]}")
                seen = (seen + data[-len(END_OF_CHUNKS):])[-len(END_OF_CHUNKS):]
                busy[connection] = (began, seen)
                if seen == END_OF_CHUNKS:
                    latencies.append(time.perf_counter() - began)
                    del busy[connection]
                    idle.append(connection)
    gc.enable()
    for connection in sockets:
        connection.close()
    return sorted(latencies)
