-- Ends a stream of text before the first of some strings, which may span its pieces.

-- The length of the longest end of `text` that is the start of `stop`.
local function overlap(text, stop)
  for length = math.min(#text, #stop - 1), 1, -1 do
    if text:byte(-length) == stop:byte(1) and text:sub(-length) == stop:sub(1, length) then return length end
  end
  return 0
end

---Gives a function from the next piece to the text that is now safe to show, and whether a stop has come. It holds back
---what may be the start of one, unless the piece is the last.
---@param stops string[]
---@return fun(piece: string, is_last?: boolean): string, boolean
return function(stops)
  local held = ""
  return function(piece, is_last)
    local text, first, waiting = held .. piece, nil, 0
    for _, stop in ipairs(stops) do
      local start = text:find(stop, 1, true)
      if start and not (first and first < start) then first = start end
      waiting = is_last and 0 or math.max(waiting, overlap(text, stop))
    end
    if first then return text:sub(1, first - 1), true end
    held = text:sub(#text - waiting + 1)
    return text:sub(1, #text - waiting), false
  end
end
