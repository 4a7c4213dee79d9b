-- What L-BFGS remembers: the latest steps s, and the changes y of the gradient over them. They are the rows of two
-- matrices, in a ring, and each pair is scaled so that s . y is 1.
--
-- The usual two loops over the pairs are two triangular solves with the products s[i] . y[j] (Byrd, Nocedal and
-- Schnabel, 1994). So a direction takes a dozen operations however long the history is, and none waits for a GPU.
local core = require "tycho.core"

local ty, blas = core.functions, core.blas

---@class tycho.History
---@field size integer The most pairs that it keeps.
---@field added integer How many it has been given.
---@field s tycho.Tensor
---@field y tycho.Tensor
---@field products tycho.Tensor
local History = {}
History.__index = History

local FIRST_ROOM = 8

---@param size integer
---@param length integer Of a vector.
---@param placement {dtype: tycho.Dtype, device: string}
---@return tycho.History
function History.new(size, length, placement)
  local function empty(...) return ty.zeros({...}, placement):keep() end
  local self = {size = size, added = 0, s = empty(0, length), y = empty(0, length), products = empty(0, 0)}
  return setmetatable(self, History)
end

---@return integer
function History:count()
  return math.min(self.added, self.size)
end

---Memory is taken as the pairs come, as many problems are solved long before the history is full.
---@param count integer
function History:make_room(count)
  local room = self.s:size(1)
  if count <= room then return end
  local more = math.min(math.max(count, 2 * room, FIRST_ROOM), self.size) - room
  local function grown(matrix, columns)
    local larger = ty.zeros({room + more, columns}, {dtype = matrix:dtype(), device = matrix:device()})
    larger:narrow(1, 1, room):narrow(2, 1, matrix:size(2)):copy_(matrix)
    return larger:keep()
  end
  local length = self.s:size(2)
  self.s, self.y, self.products = grown(self.s, length), grown(self.y, length), grown(self.products, room + more)
end

---Gives views of the parts that are in use.
---@return tycho.Tensor s
---@return tycho.Tensor y
---@return tycho.Tensor products
function History:parts()
  local count = self:count()
  return self.s:narrow(1, 1, count), self.y:narrow(1, 1, count), self.products:narrow(1, 1, count):narrow(2, 1, count)
end

---@param s tycho.Tensor
---@param y tycho.Tensor
---@param product number Theirs, which is positive.
function History:add(s, y, product)
  local row, scale = self.added % self.size + 1, product ^ -0.5
  self:make_room(row)
  s:mul(scale, {out = self.s[row]})
  y:mul(scale, {out = self.y[row]})
  self.added = self.added + 1
  local all_s, all_y, products = self:parts()
  products:select(2, row):copy_(all_s:matmul(all_y[row]))
end

---Gives minus the gradient times the estimate of the inverse Hessian. There must be a pair.
---@param gradient tycho.Tensor
---@return tycho.Tensor
function History:direction(gradient)
  local s, y, products = self:parts()
  local newest = (self.added - 1) % self.size + 1
  local in_order = products:roll({-newest, -newest}, {1, 2})
  local function solved(matrix, upper, vector)
    local column = vector:roll(-newest):unsqueeze(2)
    return blas.trsm_(column, matrix, {upper = upper, unitriangular = true}):view(-1):roll(newest)
  end
  local alphas = solved(in_order, true, s:matmul(gradient))
  local rest = (alphas:matmul(y) - gradient):div_(y[newest]:norm():pow(2))
  return rest:sub_(solved(in_order:t(), false, alphas + y:matmul(rest)):matmul(s))
end

return History
