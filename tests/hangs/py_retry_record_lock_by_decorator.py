# run: python3 $SRC
# expect: suspected:wait-cycle
# says: cache\.lock
# cause: A decorator that has no limit retries `lockf`, while the holder waits for this process.
import fcntl
import functools
import os
import time


def retry(max_tries=None, max_time=float("inf")):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            tries, start = 0, time.time()
            while True:
                tries += 1
                elapsed = time.time() - start
                try:
                    return function(*args, **kwargs)  # STUCK
                except OSError:
                    is_spent = tries == max_tries
                    if is_spent or elapsed >= max_time:
                        raise
                    time.sleep(min(0.01 * tries, 0.1))  # STUCK

        return wrapper

    return decorate


@retry()
def lock(file):
    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


with open("cache.lock", "w") as cache:
    lock(cache)
    if os.fork() == 0:
        lock(cache)
    os.wait()  # STUCK
