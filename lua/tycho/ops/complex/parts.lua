-- Complex numbers and their parts.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

local ty, internal = core.functions, core.internal

-- ---- Making them ----

op "ty.complex" {
  "Makes complex numbers of their parts, which are broadcast. Two numbers give a 0-d complex128.",
  parameters = "real: Operand, imag: Operand", out = true, c = "ty_from_parts",
  derivative = {real = function(g) return g:real() end, imag = function(g) return g:imag() end},
  samples = {{"ty.complex(a, b):view_as_real(), ty.complex(2, a):abs(), (ty.complex(0, 1) * a):imag()", {2, 3}, {3}}},
}

op "ty.polar" {
  "Makes complex numbers of their magnitudes and angles, which are broadcast.",
  parameters = "abs: Operand, angle: Operand", out = true, c = "ty_from_polar",
  derivative = {["abs angle"] = function(g, abs, angle)
    local turned = internal.times_conj(g, ty.polar(1, angle))
    return turned:real(), turned:imag() * abs
  end},
  samples = {{"ty.polar(a, b):view_as_real(), ty.polar(2, a):real(), ty.polar(a, 1):imag()", {2, 3}, {3}}},
}

op "c.from_parts" {
  "Does ty.complex. Its plain formula is the real part.",
  parameters = "a, b", formula = "a", complex_formula = "z_of(z_real(a), z_real(b))",
}

op "c.from_polar" {
  "Does ty.polar. Its plain formula is the real part.",
  parameters = "a, b", formula = "a * cos(b)", complex_formula = "z_scaled(z_turn(z_real(b)), z_real(a))",
}

-- ---- Views ----

op "real" {
  "Views the real parts; a real tensor is its own.",
  parameters = "tensor: Tensor", c = "ty_real_part", derivative = "view",
  samples = {{"a:real(), ty.complex(a, b):real()", {2, 3}, {3}}},
}

op "imag" {
  "Views the imaginary parts; a real tensor gives zeros, which are read-only.",
  parameters = "tensor: Tensor", c = "ty_imaginary_part", derivative = "view",
  samples = {{"a:imag() + a, ty.complex(a, b):imag()", {2, 3}, {3}}},
}

op "view_as_real" {
  "Views complex numbers as their two parts, along a new last dimension.",
  parameters = "tensor: Tensor", c = "ty_view_as_real", derivative = "view",
  samples = {{"ty.complex(a, b):t():view_as_real()", {2, 3}, {3}}},
}

op "view_as_complex" {
  "Views pairs of float32 or float64, which lie side by side along the last dimension, as complex numbers.",
  parameters = "tensor: Tensor", c = "ty_view_as_complex", derivative = "view",
  samples = {{"a:contiguous():view_as_complex():abs()", {3, 2}}},
}

-- ---- Elementwise ----

op "conj" {
  "Gives the complex conjugate, which for a real number is that number.",
  dtypes = "any", formula = "a", complex_formula = "z_conj(a)", derivative = {a = function(g) return g:conj() end},
  known = {{2, 2}, {-3, -3}},
}

op "angle" {
  "Gives the angle of a complex number, from -pi to pi. That of a negative real is pi.",
  formula = "is_nan(a) ? a : a < 0 ? (T)3.141592653589793 : 0", derivative = "zero",
  complex_formula = "z_angle(a)", gives_real = true, saves_copy = "a",
  complex_derivative = {a = function(g, a)
    local is_zero = a:eq(0)
    return internal.over_conj(ty.complex(0, is_zero:where(0, g:real())), is_zero:where(1, a))
  end},
  known = {{2, 0}, {0, 0}, {-3, math.pi}},
}

op "internal.times_conj" {
  "Gives a * conj(b), as the gradient of a product needs.",
  parameters = "a, b", formula = "a * b", complex_formula = "z_mul(a, z_conj(b))", chooses_kernels = true,
  derivative = {a = function(g, b) return g * b end, b = function(g, a) return internal.times_conj(a, g) end},
}

op "internal.over_conj" {
  "Gives a / conj(b), as the gradient of a quotient needs.",
  parameters = "a, b", formula = "a / b", complex_formula = "z_div(a, z_conj(b))", chooses_kernels = true,
  derivative = {
    a = function(g, b) return g / b end,
    b = function(g, b, result) return -internal.times_conj(result, g) / b:conj() end,
  },
}

return op
