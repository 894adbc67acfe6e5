from egor_scrapy.cli.main import main

main()
