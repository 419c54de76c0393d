from factloom.cli import main

main()
