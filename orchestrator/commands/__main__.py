from orchestrator.commands import main

main()
