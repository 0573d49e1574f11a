from coldcast.cli.main import main

main()
