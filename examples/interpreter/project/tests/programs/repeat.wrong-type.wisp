repeat "3" {}
