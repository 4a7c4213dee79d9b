-- Fits one column of a CSV file to its other columns of numbers, by least squares. Rows with a gap are left out.
local ty = require "tycho"

local path, target = arg[1], arg[2]
assert(target, "usage: lua5.4 examples/regression.lua FILE.csv COLUMN")

local columns, info = ty.load(path, {dtype = "float64"})
local y = columns[target]
assert(y and y:dtype() == "float64", ("%s has no column of numbers named '%s'"):format(path, target))

local names, inputs = {"(intercept)"}, {ty.ones{#y, dtype = "float64"}}
for _, name in ipairs(info.columns) do
  if name ~= target and columns[name]:dtype() == "float64" then
    names[#names + 1], inputs[#inputs + 1] = name, columns[name]
  end
end

local x = ty.stack(inputs, 2)
local complete = (x:sum(2) + y):isfinite()
x, y = x[complete], y[complete]
assert(#y >= #names, ("%d complete rows cannot give %d coefficients"):format(#y, #names))

local coefficients = ty.linalg.lstsq(x, y)
local unexplained = (y - x:matmul(coefficients)):var() / y:var()
for i, name in ipairs(names) do print(("%-20s %.12g"):format(name, coefficients[i])) end
print(("R² = %.12g, on %d of %d rows"):format(1 - unexplained:item(), #y, #complete))
