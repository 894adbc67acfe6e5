"""Orders: which URLs go first. The names here are all that an order of your own needs."""

from egor_scrapy.planner.orders.graph import Column, LinkGraph
from egor_scrapy.planner.orders.order import Order, OrderOptions, SeenPage

__all__ = ["Column", "LinkGraph", "Order", "OrderOptions", "SeenPage"]
