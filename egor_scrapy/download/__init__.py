"""Names, connections and HTTP, and the Scrapy download handler built on them."""
