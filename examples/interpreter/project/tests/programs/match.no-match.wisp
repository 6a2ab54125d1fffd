print match 3 { 1 => "one" }
