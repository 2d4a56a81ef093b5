-- All that a script can reach. Lua counts no steps inside its own library, so what could take long there pays first.
local ask, spend = ...
local find, gsub, sort, abs, try = string.find, string.gsub, table.sort, math.abs, pcall

local function paid(call, cost)
  return function(...)
    spend(cost(...))
    return call(...)
  end
end

-- A match may try every way of sharing the text among its start and its repeats. Whatever could be a repeat counts as one.
local function matching(text, pattern)
  local size = #tostring(pattern)
  if size > 128 then error("a pattern has at most 128 bytes", 0) end
  local _, repeats = gsub(pattern, "[*+?-]", "")
  local _, scans = gsub(pattern, "%%[b1-9]", "")
  local ways, length = 1, #tostring(text)
  for part = 1, repeats + scans + 1 do ways = ways * (length + part) / part end
  return ways * (size + 1) / 128
end

local function length(list) return #list end

-- Lua's own code takes a place as 32 bits, so one that is far off may be anywhere.
local function shifting(list, at) return at and #list + abs(at) or 0 end

string.find = paid(find, function(text, pattern, _, is_plain)
  return is_plain and #tostring(text) * #tostring(pattern) / 128 or matching(text, pattern)
end)
string.match, string.gmatch = paid(string.match, matching), paid(string.gmatch, matching)
string.gsub = paid(gsub, function(text, pattern, with)
  -- Calls within calls of it would overflow the thread's stack.
  if type(with) ~= "string" and type(with) ~= "number" then error("gsub replaces only with a string here", 0) end
  return matching(text, pattern) + (#tostring(text) + 1) * #tostring(with) / 16
end)
string.rep = paid(string.rep, function(_, count) return abs(count) / 16 end)
string.gfind, string.dump, math.random, math.randomseed = nil

local function survived(is_done, ...)
  spend(0)
  if not is_done and type((...)) == "table" and (...).err then return false, (...).err end
  return is_done, ...
end

return {
  assert = assert, error = error, ipairs = ipairs, next = next, pairs = pairs, select = select, tonumber = tonumber,
  tostring = tostring, type = type, unpack = unpack, rawequal = rawequal, rawget = rawget, rawset = rawset,
  setmetatable = setmetatable, math = math, string = string,
  pcall = function(...) return survived(try(...)) end,
  table = {
    getn = length,
    concat = paid(table.concat, length),
    -- Steps are counted only while Lua code compares.
    sort = function(list, is_before)
      sort(list, function(one, other)
        if is_before then return is_before(one, other) end
        return one < other
      end)
    end,
    remove = paid(table.remove, shifting),
    insert = paid(table.insert, function(list, at, ...) return shifting(list, select("#", ...) > 0 and at) end),
  },
  redis = {
    pcall = ask,
    call = function(...)
      local reply = ask(...)
      if type(reply) == "table" and reply.err then error(reply) end
      return reply
    end,
    error_reply = function(text) return { err = text } end,
    status_reply = function(text) return { ok = text } end,
    log = function() end,
    replicate_commands = function() return true end,
  },
}, try
