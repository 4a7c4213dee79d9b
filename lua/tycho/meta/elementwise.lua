---@meta _

---@alias tycho.Unary fun(a: tycho.Operand, options?: tycho.Out): tycho.Tensor
---@alias tycho.Binary fun(a: tycho.Operand, b: tycho.Operand, options?: tycho.Out): tycho.Tensor
---@alias tycho.UnaryInPlace fun(tensor: tycho.Tensor): tycho.Tensor
---@alias tycho.BinaryInPlace fun(tensor: tycho.Tensor, b: tycho.Operand): tycho.Tensor

---@class tycho.Operations
---@field mul tycho.Binary Multiplies: a * b.
---@field mul_ tycho.BinaryInPlace Does mul in place.
---@field floor_divide tycho.Binary Divides and rounds down: a // b.
---@field floor_divide_ tycho.BinaryInPlace Does floor_divide in place.
---@field remainder tycho.Binary Gives the remainder with the sign of b: a % b.
---@field remainder_ tycho.BinaryInPlace Does remainder in place.
---@field fmod tycho.Binary Gives the remainder with the sign of a.
---@field fmod_ tycho.BinaryInPlace Does fmod in place.
---@field pow tycho.Binary Raises to a power, keeping integers whole: a ^ b.
---@field pow_ tycho.BinaryInPlace Does pow in place.
---@field neg tycho.Unary Negates: -a.
---@field neg_ tycho.UnaryInPlace Does neg in place.
---@field abs tycho.Unary Gives the absolute value.
---@field abs_ tycho.UnaryInPlace Does abs in place.
---@field sign tycho.Unary Gives -1, 0 or 1.
---@field sign_ tycho.UnaryInPlace Does sign in place.
---@field reciprocal tycho.Unary Gives 1 / a.
---@field reciprocal_ tycho.UnaryInPlace Does reciprocal in place.
---@field sqrt tycho.Unary Gives the square root.
---@field sqrt_ tycho.UnaryInPlace Does sqrt in place.
---@field rsqrt tycho.Unary Gives 1 over the square root.
---@field rsqrt_ tycho.UnaryInPlace Does rsqrt in place.
---@field hypot tycho.Binary Gives sqrt(a * a + b * b), without overflow on the way.
---@field hypot_ tycho.BinaryInPlace Does hypot in place.
---@field exp tycho.Unary Raises e to the power a.
---@field exp_ tycho.UnaryInPlace Does exp in place.
---@field exp2 tycho.Unary Raises 2 to the power a.
---@field exp2_ tycho.UnaryInPlace Does exp2 in place.
---@field expm1 tycho.Unary Gives exp(a) - 1, accurately near 0.
---@field expm1_ tycho.UnaryInPlace Does expm1 in place.
---@field log tycho.Unary Gives the natural logarithm.
---@field log_ tycho.UnaryInPlace Does log in place.
---@field log1p tycho.Unary Gives log(1 + a), accurately near 0.
---@field log1p_ tycho.UnaryInPlace Does log1p in place.
---@field log2 tycho.Unary Gives the logarithm to base 2.
---@field log2_ tycho.UnaryInPlace Does log2 in place.
---@field log10 tycho.Unary Gives the logarithm to base 10.
---@field log10_ tycho.UnaryInPlace Does log10 in place.
---@field logaddexp tycho.Binary Gives log(exp(a) + exp(b)), without overflow on the way.
---@field logaddexp_ tycho.BinaryInPlace Does logaddexp in place.
---@field sin tycho.Unary Gives the sine of radians.
---@field sin_ tycho.UnaryInPlace Does sin in place.
---@field cos tycho.Unary Gives the cosine of radians.
---@field cos_ tycho.UnaryInPlace Does cos in place.
---@field tan tycho.Unary Gives the tangent of radians.
---@field tan_ tycho.UnaryInPlace Does tan in place.
---@field asin tycho.Unary Gives the arc sine.
---@field asin_ tycho.UnaryInPlace Does asin in place.
---@field acos tycho.Unary Gives the arc cosine.
---@field acos_ tycho.UnaryInPlace Does acos in place.
---@field atan tycho.Unary Gives the arc tangent.
---@field atan_ tycho.UnaryInPlace Does atan in place.
---@field atan2 tycho.Binary Gives the angle of the point (b, a), from -pi to pi.
---@field atan2_ tycho.BinaryInPlace Does atan2 in place.
---@field sinh tycho.Unary Gives the hyperbolic sine.
---@field sinh_ tycho.UnaryInPlace Does sinh in place.
---@field cosh tycho.Unary Gives the hyperbolic cosine.
---@field cosh_ tycho.UnaryInPlace Does cosh in place.
---@field tanh tycho.Unary Gives the hyperbolic tangent.
---@field tanh_ tycho.UnaryInPlace Does tanh in place.
---@field asinh tycho.Unary Gives the inverse of sinh.
---@field asinh_ tycho.UnaryInPlace Does asinh in place.
---@field acosh tycho.Unary Gives the inverse of cosh.
---@field acosh_ tycho.UnaryInPlace Does acosh in place.
---@field atanh tycho.Unary Gives the inverse of tanh.
---@field atanh_ tycho.UnaryInPlace Does atanh in place.
---@field erf tycho.Unary Gives the error function.
---@field erf_ tycho.UnaryInPlace Does erf in place.
---@field erfc tycho.Unary Gives 1 - erf(a), accurately for a large a.
---@field erfc_ tycho.UnaryInPlace Does erfc in place.
---@field floor tycho.Unary Rounds down.
---@field floor_ tycho.UnaryInPlace Does floor in place.
---@field ceil tycho.Unary Rounds up.
---@field ceil_ tycho.UnaryInPlace Does ceil in place.
---@field round tycho.Unary Rounds to the nearest whole number, and halves to the even one.
---@field round_ tycho.UnaryInPlace Does round in place.
---@field trunc tycho.Unary Rounds toward zero.
---@field trunc_ tycho.UnaryInPlace Does trunc in place.
---@field minimum tycho.Binary Gives the smaller of each pair; NaN wins.
---@field minimum_ tycho.BinaryInPlace Does minimum in place.
---@field maximum tycho.Binary Gives the larger of each pair; NaN wins.
---@field maximum_ tycho.BinaryInPlace Does maximum in place.
---@field sigmoid tycho.Unary Gives 1 / (1 + exp(-a)).
---@field sigmoid_ tycho.UnaryInPlace Does sigmoid in place.
---@field relu tycho.Unary Replaces negative values with 0.
---@field relu_ tycho.UnaryInPlace Does relu in place.
---@field softplus tycho.Unary Gives log(1 + exp(a)), without overflow on the way.
---@field softplus_ tycho.UnaryInPlace Does softplus in place.
---@field silu tycho.Unary Gives a * sigmoid(a).
---@field silu_ tycho.UnaryInPlace Does silu in place.
---@field eq tycho.Binary Gives the mask of a == b.
---@field eq_ tycho.BinaryInPlace Does eq in place.
---@field ne tycho.Binary Gives the mask of a ~= b.
---@field ne_ tycho.BinaryInPlace Does ne in place.
---@field lt tycho.Binary Gives the mask of a < b.
---@field lt_ tycho.BinaryInPlace Does lt in place.
---@field le tycho.Binary Gives the mask of a <= b.
---@field le_ tycho.BinaryInPlace Does le in place.
---@field gt tycho.Binary Gives the mask of a > b.
---@field gt_ tycho.BinaryInPlace Does gt in place.
---@field ge tycho.Binary Gives the mask of a >= b.
---@field ge_ tycho.BinaryInPlace Does ge in place.
---@field isnan tycho.Unary Gives the mask of NaNs.
---@field isnan_ tycho.UnaryInPlace Does isnan in place.
---@field isinf tycho.Unary Gives the mask of infinities.
---@field isinf_ tycho.UnaryInPlace Does isinf in place.
---@field isfinite tycho.Unary Gives the mask of what is neither infinite nor NaN.
---@field isfinite_ tycho.UnaryInPlace Does isfinite in place.
---@field logical_and tycho.Binary Gives the mask of where both are not zero.
---@field logical_and_ tycho.BinaryInPlace Does logical_and in place.
---@field logical_or tycho.Binary Gives the mask of where either is not zero.
---@field logical_or_ tycho.BinaryInPlace Does logical_or in place.
---@field logical_xor tycho.Binary Gives the mask of where just one is not zero.
---@field logical_xor_ tycho.BinaryInPlace Does logical_xor in place.
---@field logical_not tycho.Unary Gives the mask of zeros.
---@field logical_not_ tycho.UnaryInPlace Does logical_not in place.
---@field bitwise_and tycho.Binary Keeps the bits that both have: a & b.
---@field bitwise_and_ tycho.BinaryInPlace Does bitwise_and in place.
---@field bitwise_or tycho.Binary Keeps the bits that either has: a | b.
---@field bitwise_or_ tycho.BinaryInPlace Does bitwise_or in place.
---@field bitwise_xor tycho.Binary Keeps the bits that just one has: a ~ b.
---@field bitwise_xor_ tycho.BinaryInPlace Does bitwise_xor in place.
---@field bitwise_not tycho.Unary Flips every bit: ~a.
---@field bitwise_not_ tycho.UnaryInPlace Does bitwise_not in place.
---@field bitwise_left_shift tycho.Binary Shifts bits left: a << b.
---@field bitwise_left_shift_ tycho.BinaryInPlace Does bitwise_left_shift in place.
---@field bitwise_right_shift tycho.Binary Shifts bits right, keeping the sign: a >> b.
---@field bitwise_right_shift_ tycho.BinaryInPlace Does bitwise_right_shift in place.
local operations = {}

---Adds: a + b, or a + alpha * b.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? {alpha?: number, out?: tycho.Tensor}
---@return tycho.Tensor
function operations.add(a, b, options) end

---Does add in place.
---@param tensor tycho.Tensor
---@param b tycho.Operand
---@param options? {alpha?: number}
---@return tycho.Tensor
function operations.add_(tensor, b, options) end

---Subtracts: a - b, or a - alpha * b.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? {alpha?: number, out?: tycho.Tensor}
---@return tycho.Tensor
function operations.sub(a, b, options) end

---Does sub in place.
---@param tensor tycho.Tensor
---@param b tycho.Operand
---@param options? {alpha?: number}
---@return tycho.Tensor
function operations.sub_(tensor, b, options) end

---Divides: a / b. That gives floats, but with a rounding_mode integers stay integers.
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? {rounding_mode?: "trunc"|"floor", out?: tycho.Tensor}
---@return tycho.Tensor
function operations.div(a, b, options) end

---Does div in place.
---@param tensor tycho.Tensor
---@param b tycho.Operand
---@param options? {rounding_mode?: "trunc"|"floor"}
---@return tycho.Tensor
function operations.div_(tensor, b, options) end

---Goes from a to b as the weight goes from 0 to 1.
---@param a tycho.Operand
---@param b tycho.Operand
---@param weight tycho.Operand
---@param options? tycho.Out
---@return tycho.Tensor
function operations.lerp(a, b, weight, options) end

---Does lerp in place.
---@param tensor tycho.Tensor
---@param b tycho.Operand
---@param weight tycho.Operand
---@return tycho.Tensor
function operations.lerp_(tensor, b, weight) end

---Keeps values between two bounds, of which one may be nil.
---@param a tycho.Operand
---@param low? tycho.Operand
---@param high? tycho.Operand
---@param options? tycho.Out
---@return tycho.Tensor
function operations.clamp(a, low, high, options) end

---Does clamp in place.
---@param tensor tycho.Tensor
---@param low? tycho.Operand
---@param high? tycho.Operand
---@return tycho.Tensor
function operations.clamp_(tensor, low, high) end

---Takes a where the mask is true, and b elsewhere.
---@param mask tycho.Tensor
---@param a tycho.Operand
---@param b tycho.Operand
---@param options? tycho.Out
---@return tycho.Tensor
function operations.where(mask, a, b, options) end

---Multiplies negative values by a slope, which is 0.01 by default.
---@param a tycho.Operand
---@param slope? tycho.Operand
---@param options? tycho.Out
---@return tycho.Tensor
function operations.leaky_relu(a, slope, options) end

---Does leaky_relu in place.
---@param tensor tycho.Tensor
---@param slope? tycho.Operand
---@return tycho.Tensor
function operations.leaky_relu_(tensor, slope) end

---Replaces negative values with alpha * (exp(a) - 1), where alpha is 1 by default.
---@param a tycho.Operand
---@param alpha? tycho.Operand
---@param options? tycho.Out
---@return tycho.Tensor
function operations.elu(a, alpha, options) end

---Does elu in place.
---@param tensor tycho.Tensor
---@param alpha? tycho.Operand
---@return tycho.Tensor
function operations.elu_(tensor, alpha) end

---Gives a times the standard normal distribution function of a.
---@param a tycho.Operand
---@param options? {approximate?: "none"|"tanh", out?: tycho.Tensor}
---@return tycho.Tensor
function operations.gelu(a, options) end

---Does gelu in place.
---@param tensor tycho.Tensor
---@param options? {approximate?: "none"|"tanh"}
---@return tycho.Tensor
function operations.gelu_(tensor, options) end

---Replaces NaN, by default with 0, and the infinities, by default with the dtype's finite extremes.
---@param tensor tycho.Tensor
---@param options? {nan?: number, posinf?: number, neginf?: number}
---@return tycho.Tensor
function operations.nan_to_num(tensor, options) end
