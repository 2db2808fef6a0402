from kueue_appwrapper.cli.main import main

main()
