throw 404
