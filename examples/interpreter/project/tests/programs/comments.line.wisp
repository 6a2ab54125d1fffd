# A greeting.
print "# kept" # dropped
