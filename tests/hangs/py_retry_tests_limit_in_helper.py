# run: python3 $SRC
# expect: suspected:wait-cycle
# says: model\.lock
# cause: A child polls for its parent's lock. It counts its attempts, backs off with jitter and
#   asks a helper whether to give up, but no limit is set.
import fcntl
import logging
import os
import random
import threading
import time
from typing import NamedTuple, Optional


class Patience(NamedTuple):
    seconds: float = -1
    attempts: Optional[int] = None


class FileLock:
    def __init__(self, path: str) -> None:
        self.file = open(path, "w")
        self.local = threading.local()
        self.local.lease, self.local.tries = None, 0
        self.statistics = {"waited": 0.0}

    def try_once(self) -> bool:
        self.local.tries += 1
        if self.local.lease is not None and time.time() > self.local.lease:
            os.unlink(self.file.name)
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def gives_up(self, patience: Patience, attempt: int, *, start: float) -> bool:
        if patience.attempts is not None and attempt >= patience.attempts:
            return True
        return 0 <= patience.seconds <= time.monotonic() - start

    def acquire(self, patience: Patience) -> None:
        start, attempt, delay = time.monotonic(), 0, 0.001
        while not self.try_once():  # STUCK
            attempt += 1
            if self.gives_up(patience, attempt, start=start):
                raise TimeoutError
            if attempt % 10 == 0:
                logging.debug(f"{attempt} attempts in {time.monotonic() - start:.1f} s")
            delay = min(2 * delay, 0.05) + random.uniform(0, 0.01)
            self.statistics["waited"] += delay
            time.sleep(delay)  # STUCK


lock = FileLock("model.lock")
lock.acquire(Patience())
if os.fork() == 0:
    lock.file.close()
    FileLock("model.lock").acquire(Patience())
os.wait()  # STUCK
