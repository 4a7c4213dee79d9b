---@meta _

---@class tycho
local ty = {}

---@class tycho.GradientOptions
---@field into? tycho.Tree Each gradient is added to its tensor here as it is computed, and this tree is returned.

---Makes a function that gives the gradients of `f` by its first argument, then the further results of `f`.
---@param f fun(parameters: any, ...: any): tycho.Tensor, ... Takes a tensor or tables of them, and gives one float.
---@param options? tycho.GradientOptions
---@return fun(parameters: any, ...: any): any, ...
function ty.grad(f, options) end

---Makes a function that gives the value of `f`, its gradients by its first argument, then its further results.
---@param f fun(parameters: any, ...: any): tycho.Tensor, ... Takes a tensor or tables of them, and gives one float.
---@param options? tycho.GradientOptions
---@return fun(parameters: any, ...: any): tycho.Tensor, any, ...
function ty.value_and_grad(f, options) end

---Gives zeros with the keys and shapes of the parameters' gradients, for the option `into`. Half types get float32.
---@param parameters tycho.Tree
---@return any
function ty.zero_gradients(parameters) end

---Calls `f`, and gives its result, a function from the gradient of that to the gradient of `x`, then its further
---results. That function may be called many times.
---@param f fun(x: any, ...: any): any, ... Takes a tensor or tables of them, and gives the same.
---@param x tycho.Tree
---@param ... any
---@return any result
---@return fun(g: tycho.Tree): any pullback
---@return any ...
function ty.vjp(f, x, ...) end

---Makes a function that gives the derivative of each element of the result of `f` by each of its first argument. The
---shape is that of the result, then that of the argument.
---@param f fun(x: any, ...: any): any, ...
---@return fun(x: any, ...: any): any, ...
function ty.jacobian(f) end

---Makes a function that gives the second derivatives of `f`, which gives one float. The shape is twice the argument's.
---@param f fun(x: any, ...: any): tycho.Tensor, ...
---@return fun(x: any, ...: any): any, ...
function ty.hessian(f) end

---Makes a function that does `forward`, and has `backward` for its derivative.
---@generic F: function
---@param forward F It is not taped, so it may run your own kernel or a host's function.
---@param backward fun(g: any, result: any, ...: any): ... Gives a gradient, or nil, for each argument.
---@return F
function ty.custom_vjp(forward, backward) end

---Makes a function that does `f`, but saves only its arguments for a gradient. The backward pass runs it again, with
---the same random numbers.
---@generic F: function
---@param f F For a module, the result is a module too, and has it as its part `module`.
---@return F
function ty.checkpoint(f) end

---Until the block ends, products, convolution and attention take a half type, while norms, softmax, losses and sums
---give float32. It holds for this coroutine. Gradients keep their parameters' dtype.
---@param dtype "bfloat16"|"float16"|"float32"|false|nil The last three switch it off.
---@return tycho.Guard
---@nodiscard
function ty.autocast(dtype) end

---Gives the half type of this coroutine's innermost autocast, or nil if it is off.
---@return tycho.Dtype?
function ty.autocast_dtype() end
