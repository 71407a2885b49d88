from tellapart.cli.app import main

main()
