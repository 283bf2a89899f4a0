# run: python3 $SRC
# expect: suspected:wait-cycle
# says: index\.lock
# cause: A generator with no deadline paces a child's attempts at its parent's lock.
import fcntl
import os
import time


def attempts(timeout):
    deadline, number = time.monotonic() + timeout, 0
    while time.monotonic() < deadline:
        number += 1
        yield number
        time.sleep(0.05)  # STUCK


def lock(timeout=float("inf")):
    file = open("index.lock", "w")
    for _ in attempts(timeout):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        except BlockingIOError:
            pass
    raise TimeoutError


with lock() as held:
    if os.fork() == 0:
        held.close()
        lock()
    os.wait()  # STUCK
