from svrtune.cli.main import main

main()
