import contextlib
import http.client
import itertools
import json
import os
import select
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from support.cli import PYTHON, argv, environment, write

from mutationlab.system.files import read_tree

# It waits at a gate, so that a test decides how long the queue stays full.
CHECK = """import os, sys, time
open("made.txt", "w").close()
open(sys.argv[1] + ".reached", "w").close()
while os.path.exists(sys.argv[1]):
    time.sleep(0.02)
print(open("name.txt").read(), end="")
sys.exit(int(open("name.txt").read()) % 2)
"""


@contextlib.contextmanager
def started(folder, token=""):
    write(folder, {f"root/s{number}/name.txt": str(number) for number in range(20)})
    line = f'{PYTHON} -S "{folder / "check.py"}" "{folder / "gate"}"'
    rubric = {"version": 1, "checks": [{"id": "even", "kind": "command", "cmd": line, "weight": 1}]}
    write(folder, {"rubric.json": json.dumps(rubric), "check.py": CHECK, "temp/keep": ""})
    words = "serve --rubric rubric.json --root root --port 0 --jobs 2 --queue 4 --sandbox none"
    env = environment({"MUTATIONLAB_TOKEN": token, "TMPDIR": str(folder / "temp")})
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            argv(*words.split()), cwd=folder, env=env, stdout=subprocess.PIPE, stderr=log, text=True
        ) as child,
    ):
        try:
            url, said = (child.stdout.readline().split()[-1] for _ in range(2))
            address = urlsplit(url).hostname, urlsplit(url).port
            yield SimpleNamespace(
                address=address, token=token or said, said=said, folder=folder, child=child
            )
        finally:
            child.terminate()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with started(tmp_path_factory.mktemp("panel")) as running:
        yield running


def post(server, body, token=None, path="/grade", method="POST"):
    with contextlib.closing(http.client.HTTPConnection(*server.address, timeout=60)) as client:
        headers = {"Authorization": f"Bearer {server.token if token is None else token}"}
        client.request(method, path, body if isinstance(body, bytes) else json.dumps(body), headers)
        reply = client.getresponse()
        return reply.status, json.loads(reply.read())


def test_twenty_at_once_each_get_their_own_scorecard_or_a_503(server):
    before = read_tree(server.folder / "root")
    (gate := server.folder / "gate").touch()
    with ThreadPoolExecutor(20) as pool:
        calls = {pool.submit(post, server, {"dir": f"s{n}"}): n for n in range(20)}
        try:
            refused = list(itertools.islice(as_completed(calls, 60), 14))
        finally:
            gate.unlink()
    for call, number in calls.items():
        status, body = call.result()
        if call in refused:
            assert status == 503 and "queue is full" in body["error"]
        else:
            assert (status, body["results"][0]["tail"]) == (200, str(number))
            assert body["verdict"] == ("FAIL:even" if number % 2 else "PASS")
    assert post(server, {"dir": "s0"})[1]["score"] == 1
    assert read_tree(server.folder / "root") == before


def test_it_listens_on_loopback_and_needs_the_token_which_it_never_logs(server):
    assert server.address[0] == "127.0.0.1" and len(server.token) > 30
    for token in ("", "wrong", server.token[:-1], "\xe9"):
        assert post(server, {"dir": "s0"}, token)[0] == 401
    assert post(server, {}, path=f"/?token={server.token}")[0] == 404
    assert post(server, {"dir": server.token})[0] == 404
    assert post(server, {}, method="GET")[0] == 405
    log = (server.folder / "log").read_text()
    assert "401" in log and server.token not in log


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"dir": "../temp"}, 403),
        ({"dir": "/"}, 403),
        ({"dir": "."}, 403),
        ({"dir": "nobody"}, 404),
        ({"dir": "s0/name.txt"}, 404),
        ({"dir": "s" * 5000}, 404),
        ({"dir": "s0\0"}, 400),
        ({"dir": "\ud800"}, 400),
        ({"dir": 3}, 400),
        pytest.param(b"[" * 60_000, 400, id="nested"),
        ({"dir": "s0", "pad": "x" * 65_536}, 413),
    ],
)
def test_bad_requests_are_refused(server, body, status):
    assert post(server, body)[0] == status


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_link_out_of_the_root_is_refused(server):
    (server.folder / "root/link").symlink_to(server.folder / "temp")
    assert post(server, {"dir": "link"})[0] == 403


def test_a_client_that_trickles_is_cut_off_and_holds_nobody_up(server):
    with socket.create_connection(server.address) as slow:
        slow.sendall(b"POST /grade HTTP/1.1\r\nX: ")
        assert post(server, {"dir": "s2"})[0] == 200
        for _ in range(200):
            if select.select([slow], [], [], 0.2)[0]:
                break
            slow.sendall(b"x")
        assert slow.recv(100, socket.MSG_PEEK).startswith(b"HTTP/1.1 408")


@pytest.mark.skipif(os.name == "nt", reason="terminate cannot be caught")
def test_a_given_token_is_not_printed_and_stopping_clears_running_work(tmp_path):
    (tmp_path / "gate").touch()
    with started(tmp_path, "chosen-token") as server, ThreadPoolExecutor(1) as pool:
        call = pool.submit(post, server, {"dir": "s0"})
        while not (tmp_path / "gate.reached").exists():
            assert not call.done()
            time.sleep(0.02)
        server.child.terminate()
        assert server.child.wait() == 130
    assert server.said == "MUTATIONLAB_TOKEN"
    assert (tmp_path / "temp/keep").exists() and not list(tmp_path.glob("temp/scratch*/*"))
    assert "Traceback" not in (tmp_path / "log").read_text()
