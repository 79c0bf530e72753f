"""Runs jobs on all cores.

Threads that open many small files mostly wait for the interpreter lock. So on Linux each thread passes its job
to a forked subprocess. On other platforms the threads run the jobs themselves.
"""

import contextlib
import functools
import os
import pickle
import queue
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO, NamedTuple, TypeVar

from rlm_tools import platforms
from rlm_tools.ipc.process_setup import get_core_count

_Result = TypeVar("_Result")
_PIPE_BYTES = 1 << 19
_PENDING_JOBS_PER_CORE = 4
_SUBPROCESS_NICENESS = 5  # The parent consumes all results, so it must not wait for a core.
_THREAD_SWITCH_INTERVAL_SECONDS = 0.0003


class _Subprocess(NamedTuple):
    job_pipe: BinaryIO
    result_pipe: BinaryIO


_idle_subprocesses: queue.SimpleQueue[_Subprocess] = queue.SimpleQueue()


def start_pool(initializer: Callable[[], object] = lambda: None, shared_descriptor: int | None = None) -> None:
    """Fork the subprocesses, each of which calls `initializer`. Call this before starting any thread.

    They inherit no descriptor except `shared_descriptor`.
    """
    platforms.tune_allocator()
    core_count = get_core_count()
    if sys.platform != "linux" or core_count == 1:
        return
    import fcntl

    parent_pid = os.getpid()
    # A subprocess is idle while its thread waits for the interpreter lock.
    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL_SECONDS)
    cores = sorted(os.sched_getaffinity(0))
    for index in range(core_count):
        job_reader, job_writer = os.pipe()
        result_reader, result_writer = os.pipe()
        with contextlib.suppress(OSError):  # If a whole message fits, neither side waits for the other.
            for descriptor in (job_writer, result_writer):
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        with contextlib.suppress(OSError):  # After a failed fork, the pipes behave as if the subprocess had exited.
            if os.fork() == 0:
                _serve_jobs(
                    parent_pid, job_reader, result_writer, initializer, cores[index::core_count], shared_descriptor
                )
        os.close(job_reader)
        os.close(result_writer)
        _idle_subprocesses.put(_Subprocess(os.fdopen(job_writer, "wb"), os.fdopen(result_reader, "rb")))


def run_jobs(jobs: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
    """Run picklable `jobs` in parallel and yield their results in order, with only a few of them in memory."""
    pending: deque[Future[_Result]] = deque()
    max_pending_count = _PENDING_JOBS_PER_CORE * get_core_count()
    try:
        for job in jobs:
            # Signals interrupt only the main thread, so a timeout cannot leave half a message in a pipe.
            pending.append(_get_thread_pool().submit(_run_in_subprocess, job))
            if len(pending) > max_pending_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _run_in_subprocess(job: Callable[[], _Result]) -> _Result:
    """Runs `job` in the calling thread if no subprocess is idle or the subprocess exits."""
    try:
        subprocess = _idle_subprocesses.get_nowait()
        subprocess.job_pipe.write(pickle.dumps(job, pickle.HIGHEST_PROTOCOL))
        subprocess.job_pipe.flush()
        # A subprocess has the same permissions as this process, so unpickling grants it none.
        result: _Result = pickle.load(subprocess.result_pipe)
    except (queue.Empty, OSError, EOFError, pickle.UnpicklingError):
        return job()
    _idle_subprocesses.put(subprocess)
    return result


def _serve_jobs(
    parent_pid: int,
    job_reader: int,
    result_writer: int,
    initializer: Callable[[], object],
    cores: list[int],
    shared_descriptor: int | None,
) -> None:
    if sys.platform != "linux":
        raise NotImplementedError("Only Linux forks subprocesses.")
    try:
        platforms.exit_on_parent_death(parent_pid)
        with contextlib.suppress(OSError):  # The kernel would otherwise wake all subprocesses on the writer's core.
            os.sched_setaffinity(0, cores)
        os.nice(_SUBPROCESS_NICENESS)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.dup2(job_reader, 0)
        os.dup2(result_writer, 1)
        if shared_descriptor is None:
            os.closerange(2, 1024)
        else:
            os.closerange(2, shared_descriptor)
            os.closerange(shared_descriptor + 1, 1024)
        job_pipe = os.fdopen(0, "rb")
        result_pipe = os.fdopen(1, "wb")
        initializer()
        while True:
            job = pickle.load(job_pipe)
            pickle.dump(job(), result_pipe, pickle.HIGHEST_PROTOCOL)
            result_pipe.flush()
    finally:
        os._exit(0)


@functools.cache
def _get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(get_core_count())
