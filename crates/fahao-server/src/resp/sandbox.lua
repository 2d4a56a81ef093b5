-- All that a script can reach. Lua counts no steps inside its own library, so what could take long there pays first.
local ask, spend = ...
local find, gsub, rep, insert, remove, concat, sort, try = string.find, string.gsub, string.rep, table.insert, table.remove, table.concat, table.sort, pcall

local function paid(call, cost)
  return function(...)
    spend(cost(...))
    return call(...)
  end
end

-- Each repeat in a pattern may go through the text once more for every place that the others try.
local function matching(text, pattern, _, is_plain)
  text, pattern = tostring(text), tostring(pattern)
  spend((#pattern) ^ 2 / 16)
  local bare = gsub(gsub(gsub(pattern, "%%b", "*"), "%%.", "x"), "%[.-%]", "x")
  local _, repeats = gsub(bare, "[*+?-]", "")
  return (#text + 1) ^ (is_plain == true and 1 or repeats + 1) * #pattern / 16
end

local function length(list) return #list end

string.find = paid(find, matching)
for _, name in ipairs({ "match", "gmatch", "gsub" }) do
  string[name] = paid(string[name], function(text, pattern) return matching(text, pattern) end)
end
string.rep = paid(rep, function(_, count) return count / 16 end)
string.gfind, string.dump, math.random, math.randomseed = nil

local function survived(...)
  spend(0)
  return ...
end

return {
  assert = assert, error = error, ipairs = ipairs, next = next, pairs = pairs, select = select, tonumber = tonumber,
  tostring = tostring, type = type, unpack = unpack, rawequal = rawequal, rawget = rawget, rawset = rawset,
  setmetatable = setmetatable, math = math, string = string,
  pcall = function(...) return survived(try(...)) end,
  table = {
    getn = length,
    concat = paid(concat, length),
    sort = paid(sort, function(list) return #list * 16 end),
    remove = paid(remove, function(list, at) return at and #list - at or 0 end),
    insert = paid(insert, function(list, at, ...) return select("#", ...) > 0 and #list - at or 0 end),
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
    replicate_commands = function() return true end,
  },
}, try
