"""An order by scores that the user brings, such as counts of visits."""

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds.scores import read_scores
from egor_scrapy.planner.orders.order import Order, OrderOptions


class ScoreFile(Order):
    def __init__(self, options: OrderOptions) -> None:
        super().__init__(options)
        if options.file is None:
            raise BadInput("The order file needs scores. Name their file with --scores (EGOR_ORDER_FILE).")
        self._scores = read_scores(options.file)

    def score(self, url: str) -> float:
        keys = url, url.partition(":")[2], url[url.find("/", 8) :]
        return next((self._scores[key] for key in keys if key in self._scores), 0.0)
