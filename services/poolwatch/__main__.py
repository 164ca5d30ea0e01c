from poolwatch.cli.main import main

main()
