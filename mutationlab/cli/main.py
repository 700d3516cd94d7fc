"""The command line. Each command has `configure_NAME(parser)` and `NAME_command(args)`."""

import argparse
import importlib
import os
import sys
from typing import NoReturn

from mutationlab import __version__

# By heading, each command with its module and its summary.
COMMANDS = {
    "Start here": {
        "demo": ("demo", "run the whole pipeline on the bundled sample"),
        "rank": ("run", "say which reviewer is best on your projects, within a budget"),
        "run": ("run", "plant, review and score in one go"),
    },
    "One step at a time": {
        "plant": ("run", "plant defects in copies of your code, and seal the key"),
        "review": ("run", "feed a run's batches to reviewers"),
        "score": ("run", "score the saved reviews, write the reports, and apply gates"),
        "export": ("results", "deal a run's batches out to people, or to a tool's web page"),
    },
    "Read the results": {
        "compare": ("results", "say whether one reviewer beats another"),
        "summary": ("results", "put several runs side by side, and pool them by reviewer"),
        "check": ("results", "verify the seal, and that the reports follow from the reviews"),
    },
    "Find bugs to plant": {
        "sites": ("listing", "list what could be planted"),
        "defects": ("listing", "show the defect classes, or check a pack"),
        "author": ("author", "have a model or an agent write hard plants, and prove them"),
    },
    "Graders": {
        "audit": ("graders", "break a good submission, and see whether a grader notices"),
        "grade": ("graders", "grade submissions by a rubric, in a sandbox"),
        "serve": ("graders", "grade over HTTP, with one rubric for a whole panel"),
    },
}
_RESUME = ("rank", "run", "plant", "review", "author")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, without the usage that argparse puts before it."""
        self.exit(2, f"{self.prog}: {message}\n")


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    parser = _Parser(
        prog="mutationlab",
        usage="mutationlab COMMAND [options]",
        description=_overview(),
        epilog="`mutationlab COMMAND --help` shows a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"mutationlab {__version__}")
    commands = parser.add_subparsers(
        prog="mutationlab", dest="command", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    for group in COMMANDS.values():
        for name, (module_name, summary) in group.items():
            description = f"{summary[0].upper()}{summary[1:]}."
            command = commands.add_parser(name, description=description, allow_abbrev=False)
            if words[:1] == [name]:  # Only the chosen command is imported, so that --help is quick.
                module = importlib.import_module(f"mutationlab.cli.{module_name}")
                act = getattr(module, f"{name}_command")
                command.set_defaults(act=act, help_all="--help-all" in words)
                getattr(module, f"configure_{name}")(command)
    return _guarded(parser.parse_args(words or ["--help"]))


def _overview() -> str:
    lines = ["Test the tester: plant known defects in your code, and score any reviewer."]
    for heading, group in COMMANDS.items():
        lines += ["", f"{heading}:"]
        lines += [f"  {name:<9}{summary}" for name, (_, summary) in group.items()]
    return "\n".join(lines)


def _guarded(args: argparse.Namespace) -> int:
    import io
    import signal
    import threading

    from mutationlab.cli.console import warn
    from mutationlab.errors import MutationLabError
    from mutationlab.system.words import goes_on

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        # Commands run in sessions of their own, so these signals would not reach them.
        for number in (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP")):
            if number and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
    try:
        status: int = args.act(args)
        sys.stdout.flush()
        return status
    except MutationLabError as error:
        warn(f"mutationlab: {error}")
    except BrokenPipeError:  # The reader left, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        warn(f"mutationlab: {place}{error.strerror or error}")
    except KeyboardInterrupt:
        advice = f"; {goes_on(getattr(args, 'fresh', False))}" if args.command in _RESUME else ""
        warn(f"mutationlab: interrupted{advice}")
        if any(not t.daemon and t is not threading.main_thread() for t in threading.enumerate()):
            sys.stdout.flush()
            os._exit(130)  # A Python reviewer on another thread cannot be stopped.
        return 130
    return 2
