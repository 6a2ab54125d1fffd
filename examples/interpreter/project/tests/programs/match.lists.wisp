print match [0, 1] { [0, 0] => "origin", [0, 1] => "north" }
