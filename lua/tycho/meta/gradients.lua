---@meta _

---@class tycho
local ty = {}

---Makes a function that gives the gradients of `f` by its first argument, then the further results of `f`.
---@param f fun(parameters: any, ...: any): tycho.Tensor, ... Takes a tensor or tables of them, and gives one float.
---@return fun(parameters: any, ...: any): any, ...
function ty.grad(f) end

---Makes a function that gives the value of `f`, its gradients by its first argument, then its further results.
---@param f fun(parameters: any, ...: any): tycho.Tensor, ... Takes a tensor or tables of them, and gives one float.
---@return fun(parameters: any, ...: any): tycho.Tensor, any, ...
function ty.value_and_grad(f) end
