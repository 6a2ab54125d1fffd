print {true: 1}
