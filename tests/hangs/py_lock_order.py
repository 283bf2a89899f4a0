# run: python3 $SRC
# expect: suspected:no-waker
# cause: Two threads take two locks in opposite orders. Any thread or Ctrl-C may end such a wait, so
#   it cannot be proved.
from __future__ import annotations

import threading

first, second = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(2)


def transfer(source: threading.Lock, target: threading.Lock) -> None:
    with source:
        both_hold_one.wait()
        target.acquire()  # STUCK


threading.Thread(target=transfer, args=(second, first)).start()
transfer(first, second)
