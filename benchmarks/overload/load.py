"""An open-loop HTTP load generator for loopback: visitors come on schedule, answered or not."""

import asyncio
import random
import re
import time
from dataclasses import dataclass


@dataclass
class Visit:
    due: float  # Seconds from the start of the run.
    status: int = 0  # 0 if the visitor gave up, or lost the connection.
    latency: float = 0  # From when it was due, so that a late generator hides nothing.
    body: bytes = b""


class Visitors:
    """Reuses idle connections, as a proxy does, and opens another whenever none is idle."""

    def __init__(self, port, path, patience, keep_alive=True):
        self.port, self.patience, self.keep_alive = port, patience, keep_alive
        closing = "" if keep_alive else "Connection: close\r\n"
        self.request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{closing}\r\n".encode()
        self.idle = []

    async def fetch(self):
        reader, writer = (self.idle.pop() if self.idle
                          else await asyncio.open_connection("127.0.0.1", self.port))
        reusable = False
        try:
            writer.write(self.request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
            reusable = self.keep_alive and b"Connection: close" not in head
            return int(head[9:12]), body
        finally:
            if reusable:
                self.idle.append((reader, writer))
            else:
                writer.close()

    async def visit(self, start, due):
        try:
            async with asyncio.timeout_at(start + due + self.patience):
                status, body = await self.fetch()
            return Visit(due, status, time.monotonic() - start - due, body)
        except (TimeoutError, OSError, asyncio.IncompleteReadError):
            return Visit(due)

    async def offer(self, phases):
        """Arrivals at random. `phases` is a list of (visits a second, seconds)."""
        gaps, start, due, end, tasks = random.Random(1), time.monotonic(), 0, 0, []
        for rate, seconds in phases:
            due, end = end, end + seconds
            while (due := due + gaps.expovariate(rate)) < end:
                if (ahead := start + due - time.monotonic()) > 0:
                    await asyncio.sleep(ahead)
                tasks.append(asyncio.create_task(self.visit(start, due)))
        return await self.finish(tasks)

    async def saturate(self, connections, seconds):
        """A closed loop, which finds the capacity. Returns pages a second."""
        start = time.monotonic()

        async def keep_asking():
            pages = 0
            while time.monotonic() < start + seconds:
                pages += (await self.fetch())[0] == 200
            return pages

        pages = await self.finish([keep_asking() for _ in range(connections)])
        return sum(pages) / (time.monotonic() - start)

    async def finish(self, tasks):
        results = await asyncio.gather(*tasks)
        while self.idle:
            self.idle.pop()[1].close()
        return results
