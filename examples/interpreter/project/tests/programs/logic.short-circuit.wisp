print false and nobody, true or nobody
