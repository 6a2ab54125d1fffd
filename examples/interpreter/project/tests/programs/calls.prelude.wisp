print type(1), type("a"), type(nil), type(len), len("wisp"), len
