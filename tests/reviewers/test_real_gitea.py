"""Against a real Gitea on loopback. It runs only where MUTATIONLAB_GITEA names that program."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from pathlib import Path

import pytest
from support import projects
from support.cli import argv, cli, environment, write
from support.tools import posix_only

GITEA = os.environ.get("MUTATIONLAB_GITEA")
pytestmark = [posix_only, pytest.mark.skipif(not GITEA, reason="set MUTATIONLAB_GITEA to run it")]
NOBODY = 65534
REPOSITORY = "/repos/owner/scratch"
TOKENS = {
    "owner": ("owner", "all"),
    "helper": ("helper", "all"),
    "mutationlab": ("owner", "write:repository,write:issue"),  # As the manual says.
}
SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[api]
MAX_RESPONSE_ITEMS = 2
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    def __init__(self, url, tokens):
        self.url, self.tokens = url, tokens

    def api(self, user, path, body=None, method=None):
        headers = {
            "Authorization": f"token {self.tokens[user]}",
            "Content-Type": "application/json",
        }
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            content = reply.read()
            is_json = "json" in reply.headers.get("Content-Type", "")
        return json.loads(content) if is_json else content.decode()


@pytest.fixture
def gitea():
    import pwd

    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        home = Path(folder)  # Another user could not reach one of our own scratch folders.
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        user = os.getuid() or NOBODY  # Gitea refuses to run as root.
        name = pwd.getpwuid(user).pw_name
        write(home, {"app.ini": SETTINGS.format(user=name, home=home, port=port)})
        for path in (home, home / "app.ini"):
            os.chown(path, user, -1)
        env = {"HOME": str(home), "USER": name, "PATH": os.environ["PATH"]}
        how = {"cwd": home, "env": env, "user": user}
        program = [GITEA, "--config", home / "app.ini"]
        subprocess.run([*program, "migrate"], **how, check=True, capture_output=True)
        tokens = {}
        for login in ("owner", "helper"):
            create = ["admin", "user", "create", "--username", login, "--random-password"]
            create += ["--email", f"{login}@example.com", "--must-change-password=false"]
            subprocess.run([*program, *create], **how, check=True, capture_output=True)
        for name, (login, scopes) in TOKENS.items():
            token = ["admin", "user", "generate-access-token", "--username", login, "--raw"]
            token += ["--token-name", name, "--scopes", scopes]
            tokens[name] = subprocess.check_output([*program, *token], **how).decode().split()[-1]
        with subprocess.Popen([*program, "web"], **how, stdout=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None and not is_listening(port):
                    time.sleep(0.2)
                yield Gitea(f"http://127.0.0.1:{port}", tokens)
            finally:
                server.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def review_as_the_bot(gitea, pull, midway):
    """It finds each broad-except and no slice. That review comes last, on the list's next page."""
    number, commit = pull["number"], pull["head"]["sha"]
    note = gitea.api("helper", f"{REPOSITORY}/issues/{number}/comments", {"body": "Reviewing..."})
    statuses = f"{REPOSITORY}/statuses/{commit}"
    gitea.api("helper", statuses, {"context": "review", "state": "pending"})
    midway(number)
    comments = []
    for file in gitea.api("helper", f"{REPOSITORY}/pulls/{number}/files"):
        text = gitea.api("helper", f"{REPOSITORY}/raw/{file['filename']}?ref={commit}")
        comments += [
            {"path": file["filename"], "new_position": line, "body": "Too broad."}
            for line, code in enumerate(text.split("\n"), 1)
            if "except Exception" in code
        ]
    reviews = f"{REPOSITORY}/pulls/{number}/reviews"
    for _ in range(2):
        decoy = {"path": file["filename"], "new_position": projects.EXCEPT_LINE, "body": "Hm."}
        gitea.api("owner", reviews, {"event": "COMMENT", "comments": [decoy]})
    if comments:
        gitea.api("helper", reviews, {"event": "COMMENT", "comments": comments})
    summary = {"body": f"Found {len(comments)} problems."}
    gitea.api("helper", f"{REPOSITORY}/issues/comments/{note['id']}", summary, "PATCH")
    gitea.api("helper", statuses, {"context": "review", "state": "success"})


@contextlib.contextmanager
def bot_at_work(gitea, midway):
    """It gives the numbers of the requests that it has reviewed."""
    done, stop = [], threading.Event()

    def work():
        while not stop.wait(0.1):
            for pull in gitea.api("helper", f"{REPOSITORY}/pulls?state=open"):
                notes = gitea.api("helper", f"{REPOSITORY}/issues/{pull['number']}/comments")
                if [note["body"] for note in notes] == ["@helper review"]:
                    review_as_the_bot(gitea, pull, midway)
                    done.append(pull["number"])

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield done
    finally:
        stop.set()
        thread.join(30)


def test_twelve_plants_score_as_the_bot_deserves_after_a_kill(gitea, tmp_path):
    gitea.api("owner", "/user/repos", {"name": "scratch", "private": True, "auto_init": True})
    gitea.api("owner", f"{REPOSITORY}/collaborators/helper", {"permission": "write"}, "PUT")
    branches_before = gitea.api("owner", f"{REPOSITORY}/git/refs/heads")
    run = projects.planted(tmp_path, 6, mode="pr", controls=1)
    words = ["review", run, "--reviewer", "gitea:owner/scratch", "--base-url", gitea.url]
    words += ["--bot", "helper", "--trigger", "@helper review", "--quiet-for", "0.5"]
    words += ["--timeout", "60"]
    env = {"GITEA_TOKEN": gitea.tokens["mutationlab"]}

    def kill_at_the_fifth(number):
        if number == 5:
            child.kill()

    with bot_at_work(gitea, kill_at_the_fifth) as reviewed:
        child = subprocess.Popen(argv(*words), env=environment(env), cwd=tmp_path)
        assert child.wait(300) == -9
        assert len(gitea.api("owner", f"{REPOSITORY}/pulls?state=open")) == 1
        subprocess.run(argv(*words), env=environment(env), cwd=tmp_path, check=True, timeout=900)
    cli("score", run)

    verdicts = projects.figures(run, "helper")["verdicts"]
    assert Counter(
        zip((plant["class"] for plant in projects.plants(run)), verdicts, strict=True)
    ) == {
        ("broad-except", "HIT"): 6,
        ("off-by-one-slice", "MISS"): 6,
    }
    assert reviewed == list(range(1, projects.batch_count(run) + 1))  # No request came twice.
    assert gitea.api("owner", f"{REPOSITORY}/git/refs/heads") == branches_before
    assert gitea.api("owner", f"{REPOSITORY}/pulls?state=open") == []
    assert not any(env["GITEA_TOKEN"].encode() in data for data in projects.tree(run).values())
