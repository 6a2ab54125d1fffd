from ledger import sql


def accounts() -> list[str]:
    return sql("SELECT DISTINCT account FROM entries ORDER BY account")
