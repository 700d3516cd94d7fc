"""`mutationlab serve`: grade over HTTP, with one rubric for a whole panel."""

import argparse
import ipaddress
import os
import re
import secrets
from pathlib import Path

from mutationlab.cli.console import Console, warn
from mutationlab.cli.grade import add_rubric_flags, open_marker
from mutationlab.errors import MutationLabError
from mutationlab.graders.server import Server
from mutationlab.graders.submissions import require_folder
from mutationlab.system.values import whole

_VARIABLE = "MUTATIONLAB_TOKEN"
_MAX_JOBS = 256


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--root", type=Path, required=True, metavar="SUBMISSIONS", help="holds a folder for each")
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=whole, default=8765, metavar="N", help="0 takes any (default: 8765)")
    add("--queue", type=whole, default=16, metavar="N", help="requests that may wait (default: 16)")
    add_rubric_flags(parser)


def main(args: argparse.Namespace) -> int:
    given = os.environ.get(_VARIABLE, "").strip()
    if re.search(r"[^!-~]", given):
        raise MutationLabError(f"{_VARIABLE} holds a space or a character that no header can carry")
    if args.jobs > _MAX_JOBS:
        raise MutationLabError(f"--jobs: {_MAX_JOBS} is the most")
    token, root = given or secrets.token_urlsafe(32), require_folder(args.root)
    marker, address = open_marker(args, [root]), (args.host, args.port)
    with Server(
        address, marker, root, token=token, jobs=args.jobs, waiting=args.queue, log=Console()
    ) as server:
        host, port = server.socket.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            warn("not on loopback: the token travels in clear text, unless a TLS proxy guards it")
        try:
            print(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port}/grade")
            print(f"Token: {f'from {_VARIABLE}' if given else token}", flush=True)
            server.run()
        except KeyboardInterrupt:
            warn("mutationlab: stopped")
    return 130
