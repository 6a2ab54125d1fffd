print "{1}", $"no holes"
