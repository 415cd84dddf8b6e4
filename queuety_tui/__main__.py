from queuety_tui.cli import main

main()
