print match 2 { 1 => "one", 2 => "two", 2 => nobody }
