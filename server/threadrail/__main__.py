from threadrail.cli.main import main

main()
