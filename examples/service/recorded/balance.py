from cents import written
from ledger import sql


def balance(account: str) -> str:
    (total,) = sql("SELECT coalesce(sum(cents), 0) FROM entries WHERE account = :'account'", account=account)
    return written(int(total))
