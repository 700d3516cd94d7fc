"""Bots on a GitHub and a GitLab of our own: the score, and what is done to the repository."""

import json
import shutil
import subprocess
import threading
import time

import pytest
from support import projects
from support.cli import argv, cli, environment, write
from support.forges import BOT, REPOSITORY, TOKEN, finder, forge_serving
from support.projects import figures, planted
from support.server import serving
from support.tools import posix_only

import mutationlab
from mutationlab.reviewers.forges.api import GitHub

both = pytest.mark.parametrize("kind", ["github", "gitlab"])
PLACEHOLDER = "Review in progress, please wait."


@pytest.fixture(autouse=True)
def no_pause_between_writes(monkeypatch):
    monkeypatch.setattr(GitHub, "write_gap", 0)


@pytest.fixture
def run(tmp_path):
    """One plant and its twin."""
    return planted(tmp_path, 1, mode="pr", classes="broad-except", controls=0)


def review(run, forge, *flags, status=0, cwd=None):
    words = ("review", run, *forge.flags, *flags)
    return cli(*words, env=forge.env, cwd=cwd or run.parent, status=status)


def review_one(run, forge, *flags):
    review(run, forge, "--max-calls", 1, *flags, status=3)
    return records(run)[-1]


def records(run):
    return [json.loads(row) for row in (run / "reviews/bot.jsonl").read_bytes().splitlines()[1:]]


def catch_rate(run):
    mutationlab.score(run)
    return figures(run, "bot")["net_catch_rate"]


def assert_left_as_it_was(forge):
    assert forge.branches() == ["main"]
    assert forge.git("rev-list", "--count", "main") == "1"
    assert not forge.open_requests()


@both
def test_only_the_bots_own_comments_on_our_new_side_count_from_every_page(run, tmp_path, kind):
    def bot(request):
        if request.looks == 1:
            # On the plant and the twin alike, so that any one of them would undo the catch.
            place = ("pkg/mod0.py", projects.EXCEPT_LINE)
            request.comment(*place, login="a-colleague")
            request.comment(*place, old_side=True)
            request.comment(*place, commit="f" * 40)
            request.comment(*place, login="another[bot]")
        finder(request)
        if kind == "github" and request.lines_with("except Exception"):
            request.comments[-1]["line"] = None  # As when a push has outdated it.

    with forge_serving(tmp_path, kind, bot) as forge:
        review(run, forge, "--jobs", 4)
        assert_left_as_it_was(forge)
    assert catch_rate(run) == 1
    assert forge.most_branches == 3
    assert all("a-colleague" in record["raw"] for record in records(run))
    assert not any(TOKEN.encode() in data for data in projects.tree(run).values())
    assert forge.requests[0].fields["title"] == "Update code"


@both
def test_a_placeholder_is_waited_out_after_one_trigger(run, tmp_path, kind):
    def bot(request):
        if request.looks == 2:
            request.placeholder = request.note(PLACEHOLDER)
            request.comment("pkg/mod0.py", 1, "First.")
        if request.looks == 9:  # Long after --quiet-for.
            request.placeholder["body"] = "Summary: two things."
        if request.looks == 10:  # Within it.
            request.comment("pkg/mod0.py", 2, "Second.")

    with forge_serving(tmp_path, kind, bot) as forge:
        record = review_one(run, forge, "--trigger", "@helper review")
    assert [found["message"] for found in record["findings"]] == ["First.", "Second."]
    assert [note["body"] for note in forge.requests[0].notes].count("@helper review") == 1


@both
def test_a_bot_that_never_answers_is_an_error_and_is_asked_again(run, tmp_path, kind):
    def somebody_else(request):
        if request.looks == 1:
            request.review("LGTM", login="helper")

    with forge_serving(tmp_path, kind, somebody_else) as forge:
        record = review_one(run, forge, "--timeout", 0.2)
        assert "left no review" in record["error"]
        assert f"--bot is {BOT}, and these wrote: helper" in record["error"]
        assert_left_as_it_was(forge)
        if kind == "gitlab":
            forge.bot = finder
            review(run, forge)
            assert catch_rate(run) == 1
            assert len({request.commit for request in forge.requests}) == 3


@both
def test_a_skipped_review_is_an_error_though_its_check_passes(run, tmp_path, kind):
    def bot(request):
        if request.looks == 1:
            request.status("pending", "Review in progress")
            request.status("success", "Review skipped")

    with forge_serving(tmp_path, kind, bot) as forge:
        assert "did not review: 'success Review skipped'" in review_one(run, forge)["error"]


def test_a_bot_that_never_stops_writing_is_an_error(run, tmp_path):
    with forge_serving(tmp_path, "gitlab", lambda r: r.comment("pkg/mod0.py", 1)) as forge:
        assert "still writing" in review_one(run, forge, "--timeout", 0.2)["error"]


def test_a_push_by_the_bot_is_an_error_on_gitlab(run, tmp_path):
    def bot(request):
        finder(request)
        request.forge.git("branch", "-f", request.head, "main")

    with forge_serving(tmp_path, "gitlab", bot) as forge:
        assert "pushed to the request's branch" in review_one(run, forge)["error"]
        assert_left_as_it_was(forge)


def test_a_check_run_is_waited_for_and_its_annotations_count(run, tmp_path):
    def bot(request):
        is_over = request.looks > 6
        check = {"id": 4000, "head_sha": request.commit, "app": {"slug": "helper"}}
        check |= {"status": "in_progress", "conclusion": None, "output": {"annotations_count": 0}}
        if is_over:
            check |= {"status": "completed", "conclusion": "failure"}
            check["output"] = {"annotations_count": 1}
        request.checks = [check]

    with forge_serving(tmp_path, "github", bot) as forge:
        found = {"path": "pkg/mod0.py", "message": "Too broad."}
        forge.annotations = [found | {"start_line": 5, "end_line": 7}]
        assert review_one(run, forge)["findings"] == [found | {"line": 5, "end_line": 7}]


def test_copilot_is_invited_and_known_by_both_its_logins(run, tmp_path):
    def copilot(request):
        if request.invited and not request.reviews:
            request.review("Copilot reviewed 1 out of 1 changed files.", request.invited[0])
            request.comment("pkg/mod0.py", 7, login="Copilot")

    with forge_serving(tmp_path, "github", copilot) as forge:
        assert review_one(run, forge, "--bot", "Copilot")["findings"][0]["line"] == 7
    assert forge.requests[0].invited == ["copilot-pull-request-reviewer[bot]"]


@pytest.mark.parametrize(
    ("kind", "status", "header"),
    [("github", 403, "Retry-After"), ("github", 403, "Reset"), ("gitlab", 429, "Retry-After")],
)
def test_nothing_is_sent_until_a_rate_limit_ends(run, tmp_path, kind, status, header):
    limit = {}

    def obstacle(call):
        if call.method != "POST" or limit:
            return None
        limit.update(start=call.time, end=int(call.time) + 1)
        spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": limit["end"]}
        return {"message": "Slow down"}, status, spent if header == "Reset" else {header: 1}

    with forge_serving(tmp_path, kind) as forge:
        forge.obstacle = obstacle
        assert "findings" in review_one(run, forge)
    assert not [call for call in forge.calls if limit["start"] < call.time < limit["end"]]


def test_a_403_that_is_no_rate_limit_fails_the_batch_and_leaves_nothing(run, tmp_path):
    refusal = ({"message": f"{TOKEN} may not do that"}, 403)
    with forge_serving(tmp_path, "github") as forge:
        forge.obstacle = lambda call: call.method == "POST" and refusal
        assert "[redacted] may not do that" in review_one(run, forge)["error"]
        assert_left_as_it_was(forge)


def test_a_link_or_a_redirect_takes_the_token_to_no_other_server(run, tmp_path):
    def bot(request):
        for line in range(1, 4) if request.looks == 1 else ():
            request.comment("pkg/mod0.py", line)

    with forge_serving(tmp_path, "github", bot) as forge, serving() as other:
        forge.links_to = other.url  # It answers no GET, so the findings show that none went there.
        assert len(review_one(run, forge)["findings"]) == 3
        forge.obstacle = lambda call: ({}, 301, {"Location": other.url})
        assert "a redirect, which is not followed" in review(run, forge, status=2).stderr


@posix_only
def test_after_a_kill_the_open_request_is_found_again_and_nothing_else_is_touched(run, tmp_path):
    asked = threading.Event()
    with forge_serving(tmp_path, "gitlab", lambda r: r.looks == 2 and asked.set()) as forge:
        forge.git("branch", "change-of-mine", "main")
        theirs = forge.open({"head": "change-of-mine", "base": "main"}, "head", "base")
        words = argv("review", run, *forge.flags, "--trigger", "go")
        with subprocess.Popen(words, env=environment(forge.env), cwd=tmp_path) as child:
            assert asked.wait(60)
            child.kill()
        another = ("--reviewer", f"other=gitlab:{REPOSITORY}", *forge.flags[2:])
        said = cli("review", run, *another, env=forge.env, cwd=tmp_path, status=2).stderr
        assert "is another review's" in said
        assert len(forge.open_requests()) == 2
        with forge.lock:
            forge.bot, forge.requests[1].looks = finder, 0
        review(run, forge, "--trigger", "go")
        assert forge.branches() == ["change-of-mine", "main"]
    assert forge.open_requests() == [theirs]
    assert [len(request.notes) for request in forge.requests] == [0, 2, 2]
    assert catch_rate(run) == 1


def test_a_failed_clean_up_stops_the_command_and_the_next_one_finishes_it(run, tmp_path):
    with forge_serving(tmp_path, "gitlab") as forge:
        forge.obstacle = lambda call: call.method == "PUT" and ({"message": "No"}, 403)
        assert "the same command cleans up" in review(run, forge, status=2).stderr
        forge.obstacle = lambda call: None
        review(run, forge)
        assert_left_as_it_was(forge)
    assert len(forge.requests) == 2


@pytest.mark.parametrize(
    ("kind", "visibility"), [("github", "public"), ("gitlab", "public"), ("github", "internal")]
)
def test_a_repository_that_is_not_private_is_refused(run, tmp_path, kind, visibility):
    with forge_serving(tmp_path, kind) as forge:
        forge.visibility = visibility
        assert f"{kind}:{REPOSITORY}: is not private" in review(run, forge, status=2).stderr
    assert forge.most_branches == 0


def test_the_projects_own_repository_is_refused_however_it_shows(run, tmp_path):
    project = tmp_path / "project"
    projects.commit(project, {})
    with forge_serving(tmp_path, "github") as forge:
        projects.git(project, "remote", "add", "up", "git@alias:Acme/Scratch.git")
        assert "is the remote up of" in review(run, forge, cwd=project, status=2).stderr
        projects.git(project, "remote", "remove", "up")
        forge.git("fetch", "-q", project, "main:old")
        assert "shares history with" in review(run, forge, cwd=project, status=2).stderr
        (project / ".git").rename(tmp_path / "elsewhere")
        assert "its history holds pkg/mod0.py" in review(run, forge, status=2).stderr
        shutil.rmtree(forge.folder / "refs/heads")
        (forge.folder / "packed-refs").unlink()
        assert "add a first commit" in review(run, forge, status=2).stderr
    assert forge.most_branches == 0


def test_a_dry_run_lists_what_is_pushed_and_that_is_never_the_projects_ci(tmp_path):
    write(tmp_path / "project", {".github/workflows/deploy.yml": "on: push\n", "NOTES.md": "Hi\n"})
    run = planted(tmp_path, 1, mode="pr", classes="broad-except", controls=0, context=True)
    with forge_serving(tmp_path, "gitlab") as forge:
        said = cli("review", run, *forge.flags, "--dry-run", cwd=tmp_path).stdout
        assert f"two branches to {forge.url}/{REPOSITORY}.git" in said
        assert "2 files:\n  NOTES.md\n  pkg/mod0.py\n" in said
        assert not forge.calls
        review_one(run, forge)
        commit = forge.requests[0].commit
        files = forge.git("ls-tree", "-r", "--name-only", commit).split()
        assert files == ["NOTES.md", "README.md", "bot.yaml", "pkg/mod0.py"]
        assert forge.git("diff", "--name-only", f"{commit}~", commit) == "pkg/mod0.py"
        assert int(forge.git("log", "-1", "--format=%ct", commit)) <= time.time()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("github:acme --bot b", "expected github:OWNER/REPO"),
        ("gitlab:../x --bot b", "expected gitlab:GROUP/PROJECT"),
        ("gitea:a/b --bot b", "needs --base-url"),
        ("github:a/b", "needs --bot LOGIN"),
        ("gitea:a/b --bot b --base-url http://git.invalid", "needs https://"),
        ("gitea:a/b --bot b --base-url https://me:secret@git.invalid", "no user, password"),
        ("gitea:a/b --bot b --base-url https://x.invalid --reviewer ollama:m", "would go there"),
    ],
)
def test_a_wrong_call_is_refused(run, flags, message):
    said = cli("review", run, "--dry-run", "--reviewer", *flags.split(), status=2).stderr
    assert message in said
    assert "secret" not in said


def test_it_needs_pr_mode_and_a_token_that_works(run, tmp_path):
    with forge_serving(tmp_path, "github") as forge:
        assert "with --mode pr" in review(planted(tmp_path / "files", 1), forge, status=2).stderr
        assert "GITHUB_TOKEN is not set" in cli("review", run, *forge.flags, status=2).stderr
        forge.env = {"GITHUB_TOKEN": "another-token"}
        assert "refused GITHUB_TOKEN" in review(run, forge, status=2).stderr


@both
def test_a_review_in_the_description_is_read(run, tmp_path, kind):
    def bot(request):
        request.description = "<!-- greptile_comment -->\n### Greptile Summary\nIt adds prices.\n"
        for path, line in request.lines_with("except Exception"):
            request.description += f"### Comments Outside Diff (1)\n1. `{path}`, line {line}\n"

    with forge_serving(tmp_path, kind, bot) as forge:
        review(run, forge, "--bot", "greptile-apps[bot]", "--timeout", 5)
    assert catch_rate(run) == 1


def test_the_settings_under_test_stay(tmp_path, monkeypatch):
    write(tmp_path / "project", {"bot.yaml": "strict: false\n", ".coderabbit.yaml": "quiet\n"})
    run = planted(tmp_path, 1, mode="pr", classes="broad-except", controls=0, context=True)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    with forge_serving(tmp_path, "github") as forge:
        spec = f"github:{REPOSITORY}"
        mutationlab.review(run, spec, name="bot", base_url=forge.url, bot=BOT, quiet_for=0.1)
        commit = forge.requests[0].commit
        assert forge.git("show", f"{commit}:bot.yaml") == "strict: true"
        assert ".coderabbit.yaml" not in forge.git("ls-tree", "--name-only", commit)
    assert catch_rate(run) == 1


@posix_only
def test_a_refused_push_gives_the_servers_reason(run, tmp_path):
    with forge_serving(tmp_path, "github") as forge:
        hook = "#!/bin/sh\necho\necho 'Commits must be signed.'\nexit 1\n"
        (write(forge.folder, {"hooks/pre-receive": hook}) / "hooks/pre-receive").chmod(0o755)
        assert "Commits must be signed." in review_one(run, forge)["error"]
