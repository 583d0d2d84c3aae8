"""A server on the official SDK, whose tool "reach" makes a connection with several clients, and sets no proxy."""

import asyncio
import http.client
import os
import sys
import urllib.request

import httpx
from mcp.server.fastmcp import FastMCP

brokered, secure, plain, database = map(int, sys.argv[1:])
server = FastMCP("python")


async def ping(host):
    reader, writer = await asyncio.open_connection(host, database)
    writer.write(b"\0pong")
    try:
        return (await reader.readexactly(5)).decode()
    except (OSError, EOFError):
        return "failed"


@server.tool()
async def reach() -> str:
    direct = http.client.HTTPSConnection("www.api.test", secure)  # which knows no proxy
    direct.request("GET", "/")
    answers = {
        "fetch": httpx.get(f"https://api.test:{brokered}", headers={"Authorization": "Bearer " + os.environ["TOKEN"]}).text,
        "https": direct.getresponse().read().decode(),
        "http": urllib.request.urlopen(f"http://www.api.test:{plain}").read().decode(),
        "driver": await ping("db.test"),
        "unlisted": await ping("127.0.0.2"),
    }
    return "".join(f"{name}: {answer}\n" for name, answer in answers.items())


server.run()
