import asyncio

from egor_scrapy.fetcher.lookups import LookupQueue


def test_every_host_is_looked_up_in_order_by_a_few_tasks_also_after_a_lull():
    done, tasks = [], set()

    async def look_up(host):
        tasks.add(asyncio.current_task())
        await asyncio.sleep(0)
        done.append(host)

    async def add_in_two_waves():
        queue = LookupQueue(look_up, 3)
        for wave in (range(100), range(100, 200)):
            for host in wave:
                queue.add(host)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    asyncio.run(add_in_two_waves())
    assert (done, len(tasks)) == (list(range(200)), 6)
