"""Runs the FastMCP peer over streamable HTTP on loopback, and prints its URL.

usage: python fastmcp_http.py fastmcp_proxy.py SERVERS.json
"""

import runpy
import socket
import sys

import uvicorn
from fastmcp import FastMCP


def serve(gateway, **_stdio_options):
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    # asyncio does not set this on a socket made here, and without it each answer can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = gateway.http_app(path="/mcp", json_response=True)
    uvicorn.Server(
        uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)
    ).run(sockets=[listener])


FastMCP.run = serve
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
