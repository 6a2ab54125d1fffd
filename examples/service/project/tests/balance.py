from ledger import start_with
from ledger.balance import balance

start_with(ada=1250, bob=-300)
assert balance("ada") == "12.50"
