# run: python3 $SRC
# expect: suspected:wait-cycle|no-waker
# says: Queue.get on `ready` in a retry loop.*Queue.get on `wanted`
# cause: A batch cannot be pickled and is dropped. Both sides poll for ever, since the other lives.
import multiprocessing
import queue
import threading
from typing import Any


def work(wanted: Any, ready: Any) -> None:
    while True:
        try:
            wanted.get(timeout=0.3)
        except queue.Empty:
            continue
        ready.put(threading.Lock())


def fetch(ready: Any, worker: multiprocessing.Process) -> Any:
    while True:
        try:
            return ready.get(timeout=0.3)  # STUCK
        except queue.Empty:
            if not worker.is_alive():
                raise


if __name__ == "__main__":
    queues: Any = multiprocessing.Queue(), multiprocessing.Queue()
    loader = multiprocessing.Process(target=work, args=queues, daemon=True)
    loader.start()
    queues[0].put(0)
    fetch(queues[1], loader)
