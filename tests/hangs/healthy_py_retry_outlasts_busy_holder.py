# run: python3 $SRC
# expect: outlasts
# cause: A child polls for its parent's lock with no limit, but the parent is at work and lets go.
import fcntl
import os
import random
import time

with open("cache.lock", "w") as cache:
    fcntl.lockf(cache, fcntl.LOCK_EX)
    if os.fork() == 0:
        attempt = 0
        while True:
            try:
                fcntl.lockf(cache, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os._exit(0)
            except OSError:
                attempt += 1
                time.sleep(random.uniform(0, min(0.01 * attempt, 0.1)))
    for _ in range(80):
        sum(range(50_000))
        time.sleep(0.05)
assert os.wait()[1] == 0
