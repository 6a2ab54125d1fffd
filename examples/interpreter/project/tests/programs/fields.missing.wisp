print {}.size
