std = "lua54"
max_line_length = 120

-- Declarations have parameters and no bodies.
files["lua/tycho/meta"] = {unused = false, unused_args = false, redefined = false}
