let who = "world"
print $"Hello, {who}!"
