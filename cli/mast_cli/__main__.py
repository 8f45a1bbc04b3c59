from mast_cli.main import main

main()
