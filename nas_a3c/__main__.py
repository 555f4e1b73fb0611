from nas_a3c.cli import main

main()
