from graphlens.cli import main

main()
