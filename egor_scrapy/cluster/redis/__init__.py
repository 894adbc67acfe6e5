"""The carrier for fetchers on other machines. Only a crawl that uses Redis may import it."""
