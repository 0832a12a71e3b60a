from imgbatch.cli.main import main

main()
