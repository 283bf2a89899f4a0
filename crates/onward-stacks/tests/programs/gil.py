"""The main thread blocks with the GIL held, inside a callback, and another thread wants the GIL."""

import ctypes
import threading

libc = ctypes.PyDLL(None)
mutex = (ctypes.c_long * 8)()


def spin() -> None:
    while True:
        pass


def größe(item: int) -> int:
    libc.pthread_mutex_lock(mutex)
    print("ready", flush=True)
    libc.pthread_mutex_lock(mutex)  # @lock
    return item


def main() -> None:
    threading.Thread(target=spin, daemon=True).start()
    sorted([1], key=größe)  # @sort


main()  # @main
