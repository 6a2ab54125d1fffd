fn quiet() { 1 }
fn early() { return; print "never" }
print quiet(), early(), quiet
