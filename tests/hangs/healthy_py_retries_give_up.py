# builds: own installed
# build.installed: mkdir -p $OUT/site-packages && cp $SRC $OUT/site-packages/patience.py
# run: python3 $SRC
# run.installed: python3 $OUT/site-packages/patience.py
# expect: outlasts
# cause: Each child polls for a lock that its waiting parent holds, but has a limit and gives up.
#   Most of the limits are tested in helpers.
import contextlib
import fcntl
import functools
import itertools
import os
import threading
import time

LAPS, NAP = 100, 0.05
SECONDS = LAPS * NAP


def try_lock():
    with open("model.lock", "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def retry(gives_up, *args):
    start, attempt = time.monotonic(), 0
    while not try_lock():
        attempt += 1
        if gives_up(attempt, start, *args):
            raise TimeoutError
        time.sleep(NAP)


def is_spent(attempt, start, timeout, most):
    return (timeout is not None and time.monotonic() - start > timeout) or attempt == most


class Watch:
    def __init__(self, clock=time.monotonic):
        self.read, self.end = clock, clock() + SECONDS

    @property
    def left(self):
        return self.end - self.read()

    def check(self):
        if self.left < 0:
            raise TimeoutError


def by_time():
    retry(is_spent, SECONDS, None)


def by_count_with_no_timeout():
    retry(functools.partial(is_spent, timeout=None, most=LAPS))


def by_any_rule():
    rules = [lambda attempt: False, lambda attempt: attempt > LAPS]
    retry(lambda attempt, start: any(rule(attempt) for rule in rules))


def by_any_deadline():
    ends = [time.monotonic() + SECONDS]
    while not try_lock() and all(time.monotonic() < end for end in ends):
        time.sleep(NAP)


class Record:
    def __init__(self, number):
        self.number = number

    def is_last(self):
        return self.number > LAPS


def by_record_of_attempt():
    retry(lambda attempt, start: Record(attempt).is_last())


def by_helper_that_raises():
    watch = Watch()
    while not try_lock():
        watch.check()
        time.sleep(NAP)


class Guard(Watch):
    def __bool__(self):
        return self.left > 0

    def __enter__(self):
        self.check()

    def __exit__(self, *error):
        pass

    def check(self):
        super().check()


def by_truth_of_guard():
    guards = {"lock": Guard()}
    while guards["lock"] and not try_lock():
        time.sleep(NAP)


def by_guarded_block():
    guard = Guard()
    while True:
        with guard:
            if try_lock():
                return
        time.sleep(NAP)


@contextlib.contextmanager
def before(end):
    yield
    if time.monotonic() > end:
        raise TimeoutError


def by_generated_guard():
    end = time.monotonic() + SECONDS
    while not try_lock():
        with before(end):
            time.sleep(NAP)


def by_index_of_delays():
    delays, attempt = [NAP] * LAPS, 0
    while not try_lock():
        time.sleep(delays[attempt])
        attempt += 1


def by_count_of_this_thread():
    local = threading.local()
    local.tries = 0

    def count(attempt, start):
        local.tries += 1
        return local.tries > LAPS

    retry(count)


def by_list_of_delays():
    delays = [NAP] * LAPS
    while not try_lock():
        time.sleep(delays.pop())


def by_iterator_of_delays():
    delays = iter([NAP] * LAPS)
    while not try_lock():
        time.sleep(next(delays))


def attempts():
    while True:
        yield
        time.sleep(NAP)


def by_slice_of_attempts():
    for _ in itertools.islice(attempts(), LAPS):
        if try_lock():
            break


def by_count_of_attempts():
    for number, _ in enumerate(attempts()):
        if try_lock() or number > LAPS:
            break


LOOPS = [loop for name, loop in globals().items() if name.startswith("by_")]
with open("model.lock", "w") as held:
    fcntl.flock(held, fcntl.LOCK_EX)
    for loop in LOOPS:
        if os.fork() == 0:
            held.close()
            with contextlib.suppress(TimeoutError, IndexError, StopIteration):
                loop()
            os._exit(0)
    assert not any(os.wait()[1] for _ in LOOPS)
