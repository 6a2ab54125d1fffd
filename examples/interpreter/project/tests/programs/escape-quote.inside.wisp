print "say \"hi\" twice"
