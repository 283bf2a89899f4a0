# run: python3 $SRC
# expect: suspected:worker-gone
# says: Queue.join on `jobs`, but task `consume` has died of ZeroDivisionError
# points: all
# cores: none, as one moment cannot tell a heartbeat from work
# cause: An exception ends the consumer unseen. A heartbeat keeps the loop turning.
import asyncio


async def consume(jobs: "asyncio.Queue[int]") -> None:
    while True:
        print(1 / await jobs.get())  # STUCK
        jobs.task_done()


async def beat() -> None:
    while True:
        await asyncio.sleep(0.2)
        print("alive")


async def main() -> None:
    jobs: asyncio.Queue[int] = asyncio.Queue()
    helpers = [asyncio.create_task(consume(jobs)), asyncio.create_task(beat())]
    jobs.put_nowait(0)
    await jobs.join()  # STUCK
    print(helpers)


asyncio.run(main())
