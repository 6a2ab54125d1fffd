print true or false and false, not false and false
