"""A GitHub and a GitLab on loopback. They take real pushes, and a function plays their bot."""

import base64
import contextlib
import json
import os
import re
import subprocess
import threading
import time
from http.server import ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

from support import projects
from support.server import Handler

TOKEN = "token-for-the-test-forge"
REPOSITORY = "acme/scratch"
BOT = "helper[bot]"
PAGE = 2  # Whatever is asked for, so that every list has pages.


class Request:
    """A pull request. Its methods are what a bot can do, each in the JSON of the forge."""

    def __init__(self, forge, fields, head, base):
        self.forge, self.fields, self.head, self.base = forge, fields, head, base
        self.number, self.is_open, self.looks = len(forge.requests) + 1, True, 0
        self.commit = forge.git("rev-parse", head)
        self.notes, self.reviews, self.comments, self.statuses, self.checks = [], [], [], [], []
        self.invited, self.description = [], None

    def lines_with(self, needle):
        found = self.forge.git("grep", "-n", needle, self.commit, "--", "*.py", check=False)
        rows = (row.split(":") for row in found.splitlines())
        return [(row[1], int(row[2])) for row in rows]

    def note(self, body, login=BOT):
        self.notes.append(self._written(login, body=body))
        return self.notes[-1]

    def review(self, body, login=BOT):
        if self.forge.kind == "gitlab":
            return self.note(body, login)
        review = self._written(login, body=body, state="COMMENTED", commit_id=self.commit)
        review["submitted_at"] = review.pop("updated_at")
        self.reviews.append(review)
        return review

    def comment(self, path, line, body="Too broad.", login=BOT, old_side=False, commit=None):
        commit = commit or self.commit
        if self.forge.kind == "gitlab":
            position = {"position_type": "text", "new_path": path, "old_path": path}
            position |= {"head_sha": commit, "old_line" if old_side else "new_line": line}
            comment = self._written(login, body=body, type="DiffNote", position=position)
        else:
            comment = self._written(login, body=body, path=path, line=line, original_line=line)
            comment |= {"commit_id": commit, "original_commit_id": commit, "diff_hunk": "@@"}
            comment["side"] = "LEFT" if old_side else "RIGHT"
        self.comments.append(comment)
        return comment

    def status(self, state, description):
        status = self._written(BOT, description=description)
        if self.forge.kind == "gitlab":
            fields = {"sha": self.commit, "status": state, "name": "review"}
            self.statuses = [fields | {"author": status["author"], "description": description}]
        else:
            status |= {"creator": status.pop("user"), "state": state, "context": "review"}
            self.statuses.insert(0, status)

    def as_json(self):
        if self.forge.kind == "gitlab":
            ends = {"source_branch": self.head, "target_branch": self.base}
            ids = {"source_project_id": 1, "target_project_id": 1}
            ids["description"] = self.description
            return {"iid": self.number, "sha": self.forge.git("rev-parse", self.head)} | ends | ids
        head, base = ({"ref": name, "repo": {"id": 1}} for name in (self.head, self.base))
        return {"number": self.number, "head": head, "base": base, "body": self.description}

    def _written(self, login, **fields):
        self.forge.last_id += 1
        fields["id"] = self.forge.last_id
        fields["updated_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(fields["id"]))
        if self.forge.kind == "gitlab":
            author = {"username": login}
            return fields | {"author": author, "system": False, "noteable_type": "MergeRequest"}
        return fields | {"user": {"login": login}}


def finder(request):
    """It finds each broad-except, at once."""
    if request.looks == 1:
        for path, line in request.lines_with("except Exception"):
            request.comment(path, line)
        request.review("I reviewed this change.")


class ForgeHandler(Handler):
    def answer(self):
        forge, url = self.server, urlsplit(self.path)
        self.data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        with forge.lock, contextlib.suppress(ConnectionError):
            if self.route.startswith(f"/{REPOSITORY}.git/"):
                return self.serve_git(url)
            self.body = json.loads(self.data or b"null")
            call = SimpleNamespace(method=self.command, route=self.route, time=time.time())
            call.query, call.body = self.query, self.body
            forge.calls.append(call)
            name, value = forge.token_header
            if self.headers[name] != value:
                return self.reply({"message": "Bad credentials"}, 401)
            if obstacle := forge.obstacle(call):
                return self.reply(*obstacle)
            return self.serve_gitlab() if forge.kind == "gitlab" else self.serve_github()

    do_GET = do_POST = do_PATCH = do_PUT = answer

    def serve_git(self, url):
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if not login.endswith(f":{TOKEN}".encode()):
            return self.reply(b"", 401)
        env = {"PATH_INFO": url.path, "QUERY_STRING": url.query, "REQUEST_METHOD": self.command}
        env |= {"GIT_PROJECT_ROOT": str(self.server.root), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "REMOTE_USER": "tester"}
        done = subprocess.run(
            ["git", "http-backend"],
            input=self.data,
            env=os.environ | env,
            capture_output=True,
            check=True,
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        if url.path.endswith("receive-pack"):
            self.server.most_branches = max(self.server.most_branches, len(self.server.branches()))
        return self.reply(body, 200, dict(row.split(": ") for row in head.decode().splitlines()))

    def serve_github(self):
        forge = self.server
        match self.command, *self.steps(f"/api/v3/repos/{REPOSITORY}"):
            case ("GET",):
                facts = {"private": forge.visibility != "public", "visibility": forge.visibility}
                return self.reply(facts | {"default_branch": "main"})
            case "GET", "pulls":
                return self.page([each.as_json() for each in forge.open_requests()])
            case "POST", "pulls":
                return self.reply(forge.open(self.body, "head", "base").as_json(), 201)
            case "GET", "pulls", request:
                return self.reply(request.as_json())
            case "PATCH", "pulls", request if self.body == {"state": "closed"}:
                request.is_open = False
                return self.reply(request.as_json())
            case "POST", "pulls", request, "requested_reviewers":
                request.invited += self.body["reviewers"]
                return self.reply(request.as_json(), 201)
            case "POST", "issues", request, "comments":
                return self.reply(request.note(self.body["body"], "tester"), 201)
            case "GET", "issues", request, "comments":
                return self.page(request.notes)
            case "GET", "pulls", request, "reviews":
                return self.page(request.reviews)
            case "GET", "pulls", request, "comments":
                return self.page(request.comments)
            case "GET", "commits", commit, "statuses":
                return self.page(forge.request_at(commit).statuses)
            case "GET", "commits", commit, "check-runs":
                checks = forge.look_at(commit).checks
                return self.reply({"total_count": len(checks), "check_runs": checks})
            case "GET", "check-runs", _, "annotations":
                return self.page(forge.annotations)
        return self.reply({"message": "Not Found"}, 404)

    def serve_gitlab(self):
        forge = self.server
        match self.command, *self.steps("/api/v4/projects/acme%2Fscratch"):
            case ("GET",):
                return self.reply({"visibility": forge.visibility, "default_branch": "main"})
            case "GET", "merge_requests":
                return self.page([each.as_json() for each in forge.open_requests()])
            case "POST", "merge_requests":
                request = forge.open(self.body, "source_branch", "target_branch")
                return self.reply(request.as_json(), 201)
            case "GET", "merge_requests", request:
                return self.reply(request.as_json())
            case "PUT", "merge_requests", request if self.body == {"state_event": "close"}:
                request.is_open = False
                return self.reply(request.as_json())
            case "POST", "merge_requests", request, "notes":
                return self.reply(request.note(self.body["body"], "tester"), 201)
            case "GET", "merge_requests", request, "discussions":
                notes = request.notes + request.comments
                return self.page([{"individual_note": False, "notes": [each]} for each in notes])
            case "GET", "repository", "commits", commit, "statuses":
                return self.page(forge.look_at(commit).statuses)
        return self.reply({"message": "404 Not Found"}, 404)

    def steps(self, root):
        """The route below the repository, with the request in place of its number."""
        if not self.route.startswith(root):
            return ["elsewhere"]
        steps = self.route.removeprefix(root).split("/")[1:]
        requests = self.server.requests
        return [requests[int(s) - 1] if re.fullmatch(r"\d{1,3}", s) else s for s in steps]

    def page(self, items):
        number, headers = int(self.query.get("page", 1)), {}
        if len(items) > number * PAGE and self.server.kind == "gitlab":
            headers["X-Next-Page"] = number + 1
        elif len(items) > number * PAGE:
            query = urlencode(self.query | {"page": number + 1})
            headers["Link"] = f'<{self.server.links_to}{self.route}?{query}>; rel="next"'
        return self.reply(items[(number - 1) * PAGE : number * PAGE], 200, headers)


class FakeForge(ThreadingHTTPServer):
    def __init__(self, root, kind, bot):
        super().__init__(("127.0.0.1", 0), ForgeHandler)
        self.root, self.kind, self.bot = root, kind, bot
        self.folder = root / f"{REPOSITORY}.git"
        self.url = self.links_to = f"http://127.0.0.1:{self.server_port}"
        self.lock, self.calls, self.requests, self.annotations = threading.Lock(), [], [], []
        self.visibility, self.last_id, self.most_branches = "private", 0, 0
        self.obstacle = lambda call: None  # It may give the reply, status and headers instead.
        self.token_header = ("Authorization", f"Bearer {TOKEN}")
        if kind == "gitlab":
            self.token_header = ("PRIVATE-TOKEN", TOKEN)
        self.env = {f"{kind.upper()}_TOKEN": TOKEN}
        self.flags = ["--reviewer", f"bot={kind}:{REPOSITORY}", "--base-url", self.url]
        self.flags += ["--bot", BOT, "--quiet-for", "0.1"]

    def git(self, *words, check=True):
        done = subprocess.run(["git", *words], cwd=self.folder, capture_output=True, check=check)
        return done.stdout.decode().strip()

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def open(self, fields, head_key, base_key):
        self.requests.append(Request(self, fields, fields[head_key], fields[base_key]))
        return self.requests[-1]

    def open_requests(self):
        return [each for each in self.requests if each.is_open]

    def request_at(self, commit):
        return next(each for each in self.requests if each.commit == commit)

    def look_at(self, commit):
        """The bot acts at each look, so that no test depends on a clock."""
        request = self.request_at(commit)
        request.looks += 1
        self.bot(request)
        return request


@contextlib.contextmanager
def forge_serving(folder, kind, bot=finder):
    projects.commit(folder / "first", {"README.md": "Scratch\n", "bot.yaml": "strict: true\n"})
    projects.git(folder, "clone", "-q", "--bare", "first", f"forge/{REPOSITORY}.git")
    with FakeForge(folder / "forge", kind, bot) as forge:
        threading.Thread(target=forge.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield forge
        finally:
            forge.shutdown()
