"""Traps that only the pages show, judged by what each family of URLs brings."""
