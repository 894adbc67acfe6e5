"""Runs an agent in the planner's thread. Each exchange has a thread of its own, as Redis may hang."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from math import inf

from egor_scrapy.cluster.agents.agent import Agent
from egor_scrapy.cluster.agents.agreement import OtherRules
from egor_scrapy.cluster.agents.job_side import PlannerJob
from egor_scrapy.cluster.agents.messages import Beat, Reading
from egor_scrapy.cluster.agents.news import AgentNews
from egor_scrapy.cluster.redis.agent_exchange import AgentExchange
from egor_scrapy.cluster.redis.client import FAILURES, RETRY_SECONDS, RedisClient
from egor_scrapy.errors import EgorError
from egor_scrapy.job.protocol.carrier import lease_clock

_BEAT_SECONDS, _HURRIED_SECONDS = 0.2, 0.02
_FAREWELL_SECONDS = 2.0


class RedisAgent:
    def __init__(
        self,
        agent: Agent,
        job: PlannerJob,
        news: AgentNews,
        *,
        client: RedisClient,
        lease: float,
        refusal: Callable[[OtherRules], EgorError],
    ) -> None:
        self._agent, self._job, self._news, self._client, self._refusal = agent, job, news, client, refusal
        self._exchange = AgentExchange(client, agent.name, lease)
        self._lease, self._interval = lease, min(_BEAT_SECONDS, lease / 10)
        self._beat = Beat()
        self._answer: Future[Reading] | None = None
        self._sent_at = self._send_at = -inf

    def poll(self, wake: Callable[[], None]) -> float:
        self._job.planner_has_looked()
        if self._answer is not None and self._answer.done():
            answer, self._answer = self._answer, None
            self._take(answer)
        if self._agent.is_over:
            return 0.0 if self._job.has_changed else inf
        if self._answer is None and lease_clock() >= self._send_at:
            self._sent_at, self._answer = lease_clock(), self._send(self._beat)
            self._answer.add_done_callback(lambda _: wake())
        self._agent.watch_lease(lease_clock())
        if self._job.has_changed:
            return 0.0
        return self._interval if self._answer else self._send_at - lease_clock()

    def _send(self, beat: Beat) -> Future[Reading]:
        answer: Future[Reading] = Future()

        def exchange() -> None:
            try:
                answer.set_result(self._exchange.exchange(beat))
            except Exception as error:  # noqa: BLE001 - the planner's thread raises it again
                answer.set_exception(error)

        threading.Thread(target=exchange, name="egor-agent", daemon=True).start()
        return answer

    def _take(self, answer: Future[Reading]) -> None:
        try:
            reading = answer.result()
        except FAILURES as error:
            self._client.failed(error)
            self._send_at = lease_clock() + RETRY_SECONDS
            return
        self._client.answered()
        try:
            self._beat = self._agent.step(reading, sent_at=self._sent_at, now=lease_clock())
        except OtherRules as other:
            raise self._refusal(other) from None
        if view := self._agent.view:
            self._job.hear(view, self._agent.peers, lease=self._lease, now=lease_clock())
        self._news.tell(lease_clock())
        is_urgent = self._beat.letters or self._beat.proposal or self._job.has_changed
        self._send_at = self._sent_at + (_HURRIED_SECONDS if is_urgent else self._interval)

    def close(self) -> None:
        """It does not depend on Redis: to the others, an agent that cannot say this has fallen silent."""
        try:
            if self._answer is not None:
                self._answer.exception(_FAREWELL_SECONDS)
            self._send(self._agent.farewell(lease_clock())).exception(_FAREWELL_SECONDS)
        except TimeoutError:
            return
        finally:
            self._news.tell(lease_clock(), last=True)
        self._exchange.close()
