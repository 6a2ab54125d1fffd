print digits
use ascii
