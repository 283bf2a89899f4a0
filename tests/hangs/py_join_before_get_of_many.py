# builds: queue simple spawn
# run.queue: python3 $SRC fork Queue
# run.simple: python3 $SRC fork SimpleQueue
# run.spawn: python3 $SRC spawn Queue
# expect: suspected:wait-cycle
# says: ^process (\d+) \S+ waits for the exit of .* (read by|for) process \1 \S+$
# helps: get every item before join
# points: first
# cause: The parent joins its children before it reads their results. One has filled the queue's
#   pipe, and the others, which have its reading end too, wait for their turn to write.
import multiprocessing
import sys


def work(results):
    results.put(bytes(1_000_000))


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    results = getattr(context, sys.argv[2])()
    children = [context.Process(target=work, args=(results,)) for _ in range(3)]
    for child in children:
        child.start()
    for child in reversed(children):
        child.join()  # STUCK
    print([len(results.get()) for _ in children])
