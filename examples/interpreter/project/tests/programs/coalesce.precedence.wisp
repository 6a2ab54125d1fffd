print false ?? nil or 2
