print true ? 1 : false ? 2 : 3, false ? 1 : false ? 2 : 3
