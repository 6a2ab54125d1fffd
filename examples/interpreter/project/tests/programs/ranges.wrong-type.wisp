print 1.."z"
