"""From the user's files to a running team: reads and checks them, assembles the run, and starts it."""
