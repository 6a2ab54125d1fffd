print 1 == true, nil == false, "1" != 1, nil == nil
