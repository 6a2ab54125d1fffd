# The Mandelbrot set, and a few primes.
use functional
use text

let shades = " ..,:;-=+*#%"
let limit = 36

# How many steps the point x + yi takes to escape, or nil if it stays.
fn escape_time(x, y) {
  let re = 0
  let im = 0
  for step in 0..limit {
    if re * re + im * im > 4 { return step }
    let next = re * re - im * im + x
    im = 2 * re * im + y
    re = next
  }
}

fn shade(steps) {
  return steps == nil ? "@" : shades[steps * len(shades) // limit]
}

for row in -11..=11 {
  print join(map(0..72, \column -> escape_time(column / 25 - 2.15, row / 10) |> shade), "")
}

let is_prime = \n -> filter(2..n, \d -> n % d == 0) == []
let primes = filter(2..50, is_prime)
print
print $"{len(primes)} primes below 50:", join(primes, " ")
