try {
  throw "again"
} catch e {
  throw e
}
