"""Run tasks side by side, on our own threads or on the caller's executor."""

import itertools
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TypeVar

from mutationlab.errors import MutationLabError

Task = TypeVar("Task")
TaskResult = TypeVar("TaskResult")

POLL_SECONDS = 0.05
_GRACE_SECONDS = 3.0
_EXECUTOR_JOBS = 16
_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


class Stopped(BaseException):
    """Ends a worker's task once nobody waits for its result."""


def check_stop() -> None:
    """For long waits to call, so that Ctrl-C reaches work on other threads."""
    event = _stop.get()
    if event is not None and event.is_set():
        raise Stopped


class OutOfTime(BaseException):
    """No `except Exception` in the user's code catches it."""


def within(seconds: float, work: Callable[[], TaskResult]) -> TaskResult:
    """The result of code that may hang. Only the main thread can be interrupted, by a signal."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        return on_a_spare_thread(seconds, work)

    def ring(*_: object) -> None:
        raise OutOfTime

    handler = signal.signal(signal.SIGALRM, ring)
    timer = signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8), 1)  # It may be caught once.
    try:
        return work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def on_a_spare_thread(seconds: float, work: Callable[[], TaskResult]) -> TaskResult:
    """One that hangs is left behind, and does not keep the process alive."""
    result: Future[TaskResult] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    deadline = time.monotonic() + seconds
    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    while not wait([result], POLL_SECONDS).done:
        check_stop()
        if time.monotonic() > deadline:
            raise OutOfTime
    return result.result()


def jobs_for(asked: int | None, executor: Executor | None) -> int:
    return asked or (_EXECUTOR_JOBS if executor else 1)


def run_all(
    work: Callable[[Task], TaskResult],
    tasks: Iterable[Task | None],
    jobs: int,
    executor: Executor | None = None,
) -> Generator[tuple[Task, TaskResult], None, None]:
    """Yield each task with its result, as they end.

    A task starts only when the caller has dealt with an earlier result. So at most `jobs` results
    can be lost, memory stays flat, and a lazy `tasks` can end early. It can also give None while
    others run, to wait for their next result. Use `contextlib.closing`.
    """
    if executor is None and jobs == 1:
        yield from ((task, work(task)) for task in tasks if task is not None)
        return
    stop = threading.Event()
    pool = executor or ThreadPoolExecutor(jobs, initializer=_stop.set, initargs=(stop,))
    ended: queue.SimpleQueue[Future[TaskResult]] = queue.SimpleQueue()
    running: dict[Future[TaskResult], Task] = {}
    waiting = iter(tasks)
    try:
        while True:
            for task in itertools.islice(waiting, jobs - len(running)):
                if task is None:
                    break
                # A partial is opaque to Dask, which would look inside plain arguments.
                future = pool.submit(partial(work, task))
                running[future] = task
                future.add_done_callback(ended.put)
            if not running:
                return
            try:
                future = ended.get(timeout=0.2)  # An endless wait ignores Ctrl-C on Windows.
            except queue.Empty:
                continue
            error = future.exception() if executor else None
            if isinstance(error, Exception) and not isinstance(error, MutationLabError):
                # Such as a reviewer that cannot be pickled, or a worker that died.
                raise MutationLabError(f"a worker could not run its task: {error!r}") from error
            yield running.pop(future), future.result()
    finally:
        stop.set()
        for future in running:
            future.cancel()
        if executor is None:
            wait(running, _GRACE_SECONDS)
            pool.shutdown(wait=False)
