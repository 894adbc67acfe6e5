"""Series of pages that differ in a date and a few numbers.

Daily readings look just like a calendar with a hit counter. So they are not fruitful, but get more patience.
"""

from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.traps.novelty import SeenText
from egor_scrapy.web.pages.marks import ENOUGH, is_whole, joined, lone_numbers, weight_of

_PATIENCE = (1, 8, 16, 128)  # by how many numbers differ
_OWN_LINKS = 4  # at most. A shop's filter has many
_NO_DIGITS = str.maketrans("", "", "0123456789")


def series_patience(visit: Visit, last: Visit, parent: Visit, seen: SeenText, site: str) -> int:
    """How many such pages count as one barren page. `last` is the barren one before it in its family."""
    pattern = visit.url.translate(_NO_DIGITS)
    kin = [v for v in (parent, last) if is_whole(v.marks) and v.url.translate(_NO_DIGITS) == pattern]
    if not kin:
        return 1
    if all(len(set(visit.links).difference(other.links)) > _OWN_LINKS for other in (last, parent)):
        return 1
    own = lone_numbers(visit.marks) - lone_numbers(kin[0].marks)
    differing = sum(map(weight_of, own))
    if differing > 1 and not seen.add(site, joined(own)):
        # They come round again, as the days of a week do. A few may do so by chance.
        differing = 0 if differing > ENOUGH else 1
    return _PATIENCE[min(differing, ENOUGH)]
