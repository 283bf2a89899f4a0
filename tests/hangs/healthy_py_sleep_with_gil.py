# run: python3 $SRC
# expect: outlasts
# cause: Not a hang: native code sleeps without releasing the GIL, for which the initial thread
#   waits.
import ctypes
import threading
import time

sleeper = threading.Thread(target=ctypes.PyDLL(None).sleep, args=(2,))
sleeper.start()
while sleeper.is_alive():
    time.sleep(0.01)
