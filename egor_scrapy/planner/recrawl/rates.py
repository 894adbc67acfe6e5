"""How often pages change, and which are worth a visit. Times are in seconds, and rates in changes a second.

A page's changes are modelled as a Poisson process. A visit shows only whether there was any since the last.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DAY = 86_400.0
# Choosing pages takes a pass over all of them, so a pause of this many times its cost follows.
REST_FACTOR, LEAST_PAUSE = 20, 0.5
USUAL_RATE = 1 / (14 * DAY)  # for a host of which nothing is known
_PRIOR_CHANGES = 0.25  # what a prior rate weighs, in changes seen
_SLOWEST, _FASTEST = 1e-10, 10.0
_PRIOR_SPREAD = 2.5  # the standard deviation of log(rate) about a prior: a host's pages differ widely
FACTORS = np.exp(np.linspace(-4.8, 4.8, 9))  # by which an estimate may be out


def estimate_rates(
    groups: NDArray[np.intp], spans: Floats, changed: NDArray[np.bool_], priors: Floats
) -> Floats:
    """A rate for each prior, from the spans between visits. `groups` gives each span's place in `priors`.

    Cho and Garcia-Molina's estimator for irregular visits is the root of
        sum(t / (exp(rate * t) - 1) for changed spans t) = sum(unchanged spans).
    Half a mean span is added on the right. For n regular visits that saw X changes, that is their
    bias-corrected -log((n - X + 0.5) / (n + 0.5)), which is finite even if every visit saw one. A prior
    adds a fraction of a change, seen in the time that it expects that to take. A prior of 0 is none.
    """
    size = len(priors)
    counts = np.maximum(np.bincount(groups, minlength=size), 1)
    quiet = np.bincount(groups, spans * ~changed, size) + 0.5 * np.bincount(groups, spans, size) / counts
    weights = np.where(priors > 0, _PRIOR_CHANGES, 0.0)
    quiet = quiet + weights / np.maximum(priors, _SLOWEST)
    groups, spans = groups[changed], spans[changed]
    low, high = np.full(size, _SLOWEST), np.full(size, _FASTEST)
    for _ in range(16):  # the left side falls as the rate rises
        rates = np.sqrt(low * high)
        left = np.bincount(groups, spans / np.expm1(np.minimum(rates[groups] * spans, 500)), size)
        too_low = left + weights / rates > quiet
        low, high = np.where(too_low, rates, low), np.where(too_low, high, rates)
    roots: Floats = np.sqrt(low * high)
    return roots


def odds_of_factors(
    groups: NDArray[np.intp], spans: Floats, changed: NDArray[np.bool_], priors: Floats, estimates: Floats
) -> Floats:
    """For each estimate, a row: the probability that the true rate is each of FACTORS times that.

    A few visits say little. A policy that took their estimate for the truth would neglect pages that only
    seem quiet or hopeless, and with a small budget would be less fresh than one that visits all alike.
    """
    rates = estimates[:, None] * FACTORS
    logs = -0.5 * (np.log(rates / priors[:, None]) / _PRIOR_SPREAD) ** 2
    for column in range(len(FACTORS)):
        x = rates[groups, column] * spans
        logs[:, column] += np.bincount(groups, np.where(changed, np.log(-np.expm1(-x)), -x), len(rates))
    odds: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def freshness_gain(rates: Floats, ages: Floats) -> Floats:
    """What a page's expected freshness gains from one more visit a second, if visits are `ages` apart.

    Freshness is (1 - exp(-x)) / x, where x = rate * age, and is concave in the frequency of visits. So
    the sum is greatest when this derivative is the same for every page that is visited, which is what
    always taking the greatest brings about. It never passes 1 / rate: pages that change too fast lose out.
    """
    x = rates * ages
    gains: Floats = (-np.expm1(-x) - x * np.exp(-x)) / rates
    return gains


def best_intervals(gain: Callable[[Floats], Floats], pages: int, budget: float, longest: float) -> Floats:
    """The seconds between each page's visits that make the most of a budget of visits a day."""

    def intervals_at(price: float) -> Floats:
        short, long = np.full(pages, 0.1), np.full(pages, longest)
        for _ in range(16):
            pays = gain(ages := np.sqrt(short * long)) > price
            short, long = np.where(pays, short, ages), np.where(pays, ages, long)
        return long

    low, high = 1e-12, 1e15
    for _ in range(20):  # the gain that all have in common: the Lagrange multiplier
        price = (low * high) ** 0.5
        low, high = (price, high) if (DAY / intervals_at(price)).sum() > budget else (low, price)
    return intervals_at(high)


@dataclass(frozen=True, slots=True)
class Recrawl:
    """What a run revisits."""

    mode: str = ""  # "all", "due", or none
    interval: float = DAY  # the policy, unless there is a budget
    budget: float = 0.0  # revisits a day
    by_rank: bool = False
    continuous: bool = False
    keeps_policy: bool = False  # none was given, so the job's stands in for the three fields of one
    gain: Callable[[Floats, Floats], Floats] = freshness_gain  # the budget goes where this is greatest
    clock: Callable[[], float] = time.time  # the one that Visits are timed by
