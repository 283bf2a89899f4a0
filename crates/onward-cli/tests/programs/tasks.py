"""One task has died, and another waits for it two calls deep."""

import asyncio


def invert(number: int) -> float:
    return 1 / number  # raises


async def work(done: asyncio.Event) -> None:
    invert(0)
    done.set()


async def collect(done: asyncio.Event, label: str) -> None:
    print("ready", flush=True)
    await done.wait()


async def main() -> None:
    samples, done = 42, asyncio.Event()
    worker = asyncio.create_task(work(done))
    await collect(done, "first")
    print(samples, worker)


asyncio.run(main())
