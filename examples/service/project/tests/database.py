from ledger import sql

assert sql("SELECT 1 + 1") == ["2"]
