from ibverify.cli import main

main()
