use nothing
