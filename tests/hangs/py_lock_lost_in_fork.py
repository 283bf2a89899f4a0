# run: python3 $SRC
# expect: suspected:lost-in-fork
# cause: The child inherits a lock from a thread that has since ended in the parent too.
import os
import threading

cache_lock, forked = threading.Lock(), threading.Barrier(2)


def refresh() -> None:
    with cache_lock:
        forked.wait()
        forked.wait()


threading.Thread(target=refresh).start()
forked.wait()
if os.fork() == 0:
    cache_lock.acquire()  # STUCK
forked.wait()
os.wait()
