# run: python3 $SRC
# expect: named:stalled
# says: spool\.lock to change or go away
# cause: A lock is taken by making a link, and an earlier run has left that behind.
import os
import secrets
import time

open("claim", "w").close()
os.link("claim", "spool.lock")
open("own-claim", "w").close()
while True:
    try:
        os.link("own-claim", "spool.lock")  # STUCK
        break
    except FileExistsError:
        if os.stat("own-claim").st_nlink == 2:  # STUCK
            break
    time.sleep(0.05 + secrets.randbelow(20) / 1000)  # STUCK
