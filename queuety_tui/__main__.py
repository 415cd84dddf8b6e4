from queuety_tui.cli.main import main

main()
