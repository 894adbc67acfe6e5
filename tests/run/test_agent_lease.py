"""An agent's lease, with no fetcher."""

import asyncio
from math import inf

from egor_scrapy.run.agent_lease import LeaseKeeper


def test_after_a_lease_runs_out_nothing_is_sent_until_it_is_renewed_and_the_tasks_have_gone_back():
    async def lapse():
        graces, gone_back = [], asyncio.Event()

        async def give_up_tasks(grace):
            graces.append(grace)
            await gone_back.wait()

        keeper = LeaseKeeper(give_up_tasks)
        assert keeper.may_send()
        keeper.renew(-inf)
        await asyncio.sleep(0)
        assert len(graces) == 1
        keeper.renew(inf)
        assert not keeper.may_send()
        gone_back.set()
        await asyncio.sleep(0)
        assert keeper.may_send()
        assert len(graces) == 1

    asyncio.run(lapse())
