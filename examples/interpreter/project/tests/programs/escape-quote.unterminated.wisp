print "oops\"
