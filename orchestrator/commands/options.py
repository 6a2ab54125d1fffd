"""Options that several commands share, and that load nothing."""

import click

job_option = click.option("--job", metavar="JOB", help="An earlier job, by its number or name. See `swarm jobs`.")
