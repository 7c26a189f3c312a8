"""Where jobs run: processes on this machine, or a Dask cluster. Each is a `concurrent.futures.Executor`."""

import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, ParamSpec, TypeVar

from rtstf.errors import Error
from rtstf.text import show_log

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

CONNECT_TIMEOUT_S = 10

log = logging.getLogger("rtstf")


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalWorkers(ThreadPoolExecutor):
    """Processes with a pool each, so that one that dies takes only its own job with it, and is replaced.

    Shutting down abandons unfinished jobs. The workers also end when this process is killed.
    """

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._our_end = self._context.Pipe(duplex=False)
        self._pools: dict[int, ProcessPoolExecutor] = {}  # by the thread that tends each

    def submit(
        self, fn: Callable[Arguments, Returned], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Returned]:
        def in_own_process() -> Returned:
            try:
                return self._pool().submit(fn, *args, **kwargs).result()
            except BrokenProcessPool as error:
                self._pools.pop(threading.get_ident()).shutdown()
                raise Error("its worker process died: if memory ran out, lower --jobs") from error

        return super().submit(in_own_process)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        super().shutdown(wait=False, cancel_futures=cancel_futures)
        self._our_end.close()
        super().shutdown(wait)
        for pool in self._pools.values():
            pool.shutdown(wait)

    def _pool(self) -> ProcessPoolExecutor:
        if (thread := threading.get_ident()) not in self._pools:
            level = logging.ERROR if self._pools else log.level  # one worker speaks for all, as when they compile
            self._pools[thread] = ProcessPoolExecutor(1, self._context, _serve, (self._lifeline, level))
            if hasattr(signal, "pthread_sigmask"):  # the worker inherits this, and so is deaf while it starts, too
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        return self._pools[thread]


def _serve(lifeline: Connection, level: int) -> None:
    """Set up a worker, which leaves Ctrl-C to its parent and ends when the parent lets go of `lifeline`."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    show_log(level)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """Yield an executor on a Dask scheduler, which itself runs a lost worker's jobs again."""
    try:
        import asyncio

        import distributed
    except ImportError as error:
        raise Error("--scheduler needs Dask: install rtstf with the extra `cluster`") from error
    for name in "distributed", "distributed.client":  # each failure gets a line of ours instead of their tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Mismatched versions")  # a table, of packages that may well differ
    dask: Any = distributed

    async def scheduler_version() -> Any:
        """Asked without a client, since one that fails to start takes 20 s and a traceback to go away."""
        async with dask.rpc(address, connection_args=dask.Security().get_connection_args("client")) as scheduler:
            return (await scheduler.versions())["packages"]["distributed"]

    try:
        dask.comm.resolve_address(address)
        theirs = asyncio.run(asyncio.wait_for(scheduler_version(), CONNECT_TIMEOUT_S))
        if theirs != dask.__version__:
            raise Error(
                f"the scheduler at {address} runs Dask {theirs}, and this is {dask.__version__}: "
                "install the same version on every machine"
            )
        client = dask.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"no Dask scheduler answers at {address}: start one, and give its tcp://HOST:PORT") from error
    with client:
        if not client.nthreads():
            log.warning("the scheduler at %s has no workers: waiting for one", address)
        yield client.get_executor(pure=False)
