# run: python3 $SRC
# expect: proved:wait-cycle
# cause: Two processes lock two files in opposite orders, through one of CPython's own modules.
import fcntl
import multiprocessing
import os

both_hold_one = multiprocessing.get_context("fork").Barrier(2)
names = ["a.lock", "b.lock"]
if os.fork() == 0:
    names.reverse()
for name in names:
    fcntl.flock(os.open(name, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)  # STUCK
    both_hold_one.wait()
