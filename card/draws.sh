# From the root of a checkout. Columns: microseconds in Tycho, then in PyTorch, for 2^24 elements.
here=$(dirname "$0")
lua5.4 $here/time.lua cuda 16777216 >/tmp/draws_a; python3 $here/time.py cuda 16777216 >/tmp/draws_b; paste /tmp/draws_a /tmp/draws_b
