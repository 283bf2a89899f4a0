# run: python3 $SRC
# expect: suspected:wait-cycle
# helps: get every item before join
# cause: The parent joins a child whose queue cannot be flushed until the parent reads it.
import multiprocessing

context = multiprocessing.get_context("fork")
results = context.Queue()
child = context.Process(target=lambda: results.put(bytes(1_000_000)))
child.start()
child.join()  # STUCK
print(len(results.get()))
