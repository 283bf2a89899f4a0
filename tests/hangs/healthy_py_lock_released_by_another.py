# run: python3 $SRC
# expect: outlasts
# cause: Not a hang: a thread waits for a Python lock that it holds, and a timer releases it.
import threading

baton = threading.Lock()
baton.acquire()
threading.Timer(2, baton.release).start()
baton.acquire()
