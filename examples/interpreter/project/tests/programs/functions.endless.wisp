fn forever() { forever() }
forever()
