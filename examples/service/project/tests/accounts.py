from ledger import start_with
from ledger.accounts import accounts

start_with(ada=1250, bob=-300)
assert accounts() == ["ada", "bob"]
