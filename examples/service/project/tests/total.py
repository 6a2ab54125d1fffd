from ledger import start_with
from ledger.total import total

start_with(ada=1250, bob=-300)
assert total() == "9.50"
