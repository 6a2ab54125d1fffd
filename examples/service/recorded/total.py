from cents import written
from ledger import sql


def total() -> str:
    return written(int(sql("SELECT coalesce(sum(cents), 0) FROM entries")[0]))
