let ship = {"at": {"x": 3}}
print ship.at.x
