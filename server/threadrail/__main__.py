from threadrail.cli import main

main()
