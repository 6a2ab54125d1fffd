"""A ledger in PostgreSQL."""

import subprocess


def sql(statement: str, **values: object) -> list[str]:
    """Returns the rows. In the statement, `:'name'` stands for a value."""
    command = ["psql", "-XAtq", "-vON_ERROR_STOP=1", *(f"-v{name}={value}" for name, value in values.items())]
    done = subprocess.run(command, input=statement, text=True, capture_output=True)
    if done.returncode:
        raise OSError(" ".join(done.stderr.split()))
    return done.stdout.splitlines()


def start_with(**entries: int) -> None:
    sql("DROP TABLE IF EXISTS entries; CREATE TABLE entries (account text, cents bigint)")
    for account, cents in entries.items():
        sql("INSERT INTO entries VALUES (:'account', :'cents')", account=account, cents=cents)
