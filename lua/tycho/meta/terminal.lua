---@meta _

---@class tycho
local ty = {}

---@class tycho.Operations
local operations = {}

---Prints what a name, a function or an object is for. Without one, it lists every name.
---@param subject? any Such as "matmul", "cuda.use", "stream:wait", "views", ty.matmul or an arena.
function ty.help(subject) end

---@class tycho.Picture
---@field width? integer In characters; by default the terminal's, or 80.
---@field height? integer In lines.
---@field low? number The value drawn black; by default the least.
---@field high? number The value drawn white; by default the greatest.

---Prints a matrix in grey, or an image with 3 channels, first or last, in colour.
---What is too large is shrunk to means. A pipe, or NO_COLOR, gets ASCII. Colours from 0 to 1, or in uint8, are not
---stretched. `?`, `^` and `v` mark NaN, infinity and its negative.
---@param tensor tycho.Tensor
---@param options? tycho.Picture
function operations.show(tensor, options) end

---@alias tycho.PlotKind "line"|"scatter"|"histogram"
---@alias tycho.PlotValues tycho.Tensor|tycho.Tensor[]|number[]|number[][]

---@class tycho.Plot
---@field kind? tycho.PlotKind|tycho.PlotKind[] For all the series, or for each; by default "line".
---@field file? string An `.svg` file to write, in place of printing.
---@field title? string
---@field xlabel? string
---@field ylabel? string
---@field labels? string|string[] The legend's name for each series.
---@field xscale? "linear"|"log"
---@field yscale? "linear"|"log"
---@field bins? integer|number[]|tycho.Tensor A histogram's number of bins, or their edges.
---@field width? integer In characters, by default the terminal's; for a file, in pixels, by default 720.
---@field height? integer In lines, by default 12; for a file, in pixels, by default 440.

---Draws lines, points or a histogram, in the terminal or into an SVG file.
---A vector or a list is one series. A matrix has one in each row, and a list of vectors one in each entry, up to 10.
---`?`, `^` and `v` mark NaN, infinity and its negative.
---@param x tycho.PlotValues|string[] One vector for all the series, or one for each. Without `y`, these are the values.
---@param y? tycho.PlotValues
---@param options? tycho.Plot
---@overload fun(values: tycho.PlotValues, options?: tycho.Plot)
function operations.plot(x, y, options) end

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
