from ledger import sql


def overdrawn() -> list[str]:
    return sql("SELECT account FROM entries GROUP BY account HAVING sum(cents) < 0 ORDER BY account")
