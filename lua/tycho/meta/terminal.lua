---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---Prints what a name, a function or an object is for. Without one, it lists every name.
---@param subject? any Such as "matmul", "cuda.use", "stream:wait", "views", ty.matmul or an arena.
function ty.help(subject) end

---@class tycho.Drawing
---@field width? integer In characters; by default the terminal's, or 80.
---@field height? integer In lines.

---@class tycho.Picture: tycho.Drawing
---@field low? number The value drawn black; by default the least.
---@field high? number The value drawn white; by default the greatest.

---Prints a matrix in grey, or an image with 3 channels, first or last, in colour.
---What is too large is shrunk to means. A pipe, or NO_COLOR, gets ASCII. Colours from 0 to 1, or in uint8, are not
---stretched. `?`, `^` and `v` mark NaN, infinity and its negative.
---@param tensor tycho.Tensor
---@param options? tycho.Picture
function operations.show(tensor, options) end

---Prints a vector or a list as a curve, or up to 6 rows as one curve each.
---A column spans the least to the greatest of its values. `?`, `^` and `v` on the axis mark NaN, infinity and its
---negative.
---@param values tycho.Tensor|tycho.Tensor[]|number[]|number[][]
---@param options? tycho.Drawing
function operations.plot(values, options) end

---A bar on stderr. It closes at its last step, or with its <close> variable.
---@class tycho.Progress
local bar = {}

---Starts a bar of that many steps, which writes nothing unless stderr is a terminal.
---@param total integer
---@param options? {label?: string}
---@return tycho.Progress
function ty.progress(total, options) end

---Counts one step, and redraws at most ten times a second.
---@param status? string|fun(): string Shown until the next. A function runs only for a redraw: it can read a GPU.
function bar:step(status) end

---Draws it a last time and ends its line; later steps do nothing.
---@param status? string|fun(): string
function bar:close(status) end
