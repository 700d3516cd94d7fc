"""The command line. Each command has `configure_NAME(parser)` and `NAME_command(args)`."""

import argparse
import importlib
import os
import sys

from mutationlab import __version__

COMMANDS = {
    "demo": "run the whole pipeline on the bundled sample",
    "run": "plant, review and score in one go",
    "plant": "plant defects in copies of your code, and seal the key",
    "review": "feed a run's batches to reviewers",
    "score": "score the saved reviews, write the reports, and apply gates",
    "check": "verify the seal, and that the saved reports still follow from the reviews",
    "compare": "say whether one reviewer beats another",
    "summary": "put several runs side by side, and pool them by reviewer",
    "export": "deal a run's batches out to people, or to a tool that has only a web page",
    "author": "have a model or an agent write hard plants, and keep the proven ones",
    "sites": "list what could be planted",
    "defects": "show the defect classes, or check a pack",
    "audit": "break a good submission on purpose, and see whether a grader notices",
    "grade": "grade submissions by a rubric, in a sandbox",
    "serve": "grade over HTTP, with one rubric for a whole panel",
}
_MODULES = {
    **dict.fromkeys(("run", "plant", "review", "score"), "run"),
    **dict.fromkeys(("check", "compare", "summary", "export"), "results"),
    **dict.fromkeys(("sites", "defects"), "listing"),
    **dict.fromkeys(("audit", "grade", "serve"), "graders"),
    "demo": "demo",
    "author": "author",
}


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="mutationlab",
        description="Test the tester: plant known defects in your code, and score any reviewer.",
        epilog="Start with: mutationlab demo",
    )
    parser.add_argument("--version", action="version", version=f"mutationlab {__version__}")
    commands = parser.add_subparsers(dest="command_name", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        if words[:1] == [name]:  # Only the chosen command is imported, so that --help is quick.
            module = importlib.import_module(f"mutationlab.cli.{_MODULES[name]}")
            getattr(module, f"configure_{name}")(command)
            command.set_defaults(command_main=getattr(module, f"{name}_command"))
    return _guarded(parser.parse_args(words or ["--help"]))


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
        status: int = args.command_main(args)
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
        if args.command_name in ("run", "plant", "review", "author"):
            warn(f"mutationlab: interrupted; {goes_on(getattr(args, 'fresh', False))}")
        else:
            warn("mutationlab: interrupted")
        if any(not t.daemon and t is not threading.main_thread() for t in threading.enumerate()):
            sys.stdout.flush()
            os._exit(130)  # A Python reviewer on another thread cannot be stopped.
        return 130
    return 2
