print true ? 1
