-- Every operation of the store. It knows nothing of what the entries mean.
--
-- The hash `data` holds records, each "VERSION EXPIRY CONTENT" with the expiry in Unix
-- milliseconds (0 for none). A record's name is a letter and a key: e for an entry, c for
-- a durable counter, w for a client's witness. `index` orders the names of entries and
-- counters for scans, and `expiry` orders names by when they expire.
--
-- A Lua number is a double, so a counter is two numbers: its high and its low 32 bits.

---@type string, string, string
local data, index, expiry = KEYS[1], KEYS[2], KEYS[3]
local LIVE = { 'toolpin:data', 'toolpin:index', 'toolpin:expiry' }
local MARK, WORD = 'estore/mark', 4294967296
local WITNESS_TTL, SCRATCH_TTL = 30 * 24 * 3600 * 1000, 3600 * 1000

local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)

local taken = 0
---@return string argument the next one
local function text()
  taken = taken + 1
  return ARGV[taken]
end

---@return number argument the next one
local function number() return tonumber(text()) end

---@param n number
---@return string
local function digits(n) return string.format('%.0f', n) end

---@param status string
---@param ... string
---@return string[]
local function reply(status, ...) return { status, digits(now), ... } end

local operation, mark, witness, acknowledged, deadline = text(), number(), 'w' .. text(), number(), number()

---@param name string
---@return number version 0 if there is no such record
---@return string content
local function get(name)
  local record = redis.call('HGET', data, name)
  if not record then return 0, '' end
  local version, expires, content = string.match(record, '^(%d+) (%d+) ()')
  if expires ~= '0' and tonumber(expires) <= now then return 0, '' end
  return tonumber(version), string.sub(record, content)
end

---@param name string
---@param version number
---@param expires number
---@param content string
local function put(name, version, expires, content)
  redis.call('HSET', data, name, digits(version) .. ' ' .. digits(expires) .. ' ' .. content)
  if name ~= witness then redis.call('ZADD', index, 0, name) end
  if expires == 0 then redis.call('ZREM', expiry, name) else redis.call('ZADD', expiry, digits(expires), name) end
end

---@param name string
local function drop(name)
  redis.call('HDEL', data, name)
  redis.call('ZREM', index, name)
  redis.call('ZREM', expiry, name)
end

---@param ttl number
---@return number
local function after(ttl) return ttl == 0 and 0 or math.max(now + ttl, 1) end

-- Versions follow the clock, so that one lost in a failover is not given out again.
---@return number
local function nextVersion()
  local last = math.max(redis.call('HGET', LIVE[1], 'version') or 0, redis.call('HGET', data, 'version') or 0)
  local version = math.max(last + 1, micros)
  redis.call('HSET', data, 'version', digits(version))
  return version
end

-- Only this client advances its witness, so no other client's commits can hide a loss.
---@return string? status why this is not the store that the client knows
local function fence()
  if mark == 0 then return nil end
  local found = get(MARK)
  if found == 0 or redis.call('EXISTS', index) == 0 then return 'wiped' end
  if redis.call('HEXISTS', data, 'wentback') == 1 then return 'wentback' end
  if found > mark then return 'anew' end
  local reached = get(witness)
  -- The witness of a replica that was stopped for long has expired, and the newest version is all that is left to go by.
  if reached == 0 and acknowledged < micros - WITNESS_TTL * 1000 then reached = tonumber(redis.call('HGET', data, 'version')) end
  if found < mark or reached < acknowledged then return 'wentback' end
end

---@class Counter
---@field high number
---@field low number
---@field ttl number
---@field kind string d is durable, m is not, and r is not even worth a disk write

---@param high number
---@param low number
---@param counter Counter
---@return boolean
local function below(high, low, counter) return high < counter.high or high == counter.high and low < counter.low end

---@param name string
---@param kind string
---@return Counter
local function readCounter(name, kind)
  local content = kind == 'd' and select(2, get(name)) or kind ~= 'd' and redis.call('GET', name) or ''
  local high, low = string.match(content, '^(%d+) (%d+)$')
  return { high = tonumber(high or 0), low = tonumber(low or 0) }
end

---@param counters table<string, Counter>
---@return string[]? refusal with the add's place and the value that it found
local function add(counters)
  local place, kind, key, ttl = text(), text(), text(), number()
  local name = (kind == 'd' and 'c' or 'toolpin:counter:') .. key
  local found = counters[name] or readCounter(name, kind)
  local high, low = number(), number()
  if below(high, low, found) then high, low = found.high, found.low end
  high, low = high + number(), low + number()
  local sum = { high = high + math.floor(low / WORD), low = low % WORD, ttl = ttl, kind = kind }
  if below(number(), number(), sum) then return reply('refused', place, digits(found.high) .. ' ' .. digits(found.low)) end
  if sum.high < 0 then sum.high, sum.low = 0, 0 end
  counters[name] = sum
end

---@param name string
---@param counter Counter
---@param version number
local function saveCounter(name, counter, version)
  local content = digits(counter.high) .. ' ' .. digits(counter.low)
  if counter.kind == 'd' then return put(name, version, after(counter.ttl), content) end
  redis.set_repl(counter.kind == 'r' and redis.REPL_REPLICA or redis.REPL_ALL)
  if content == '0 0' or counter.ttl < 0 then
    redis.call('DEL', name)
  elseif counter.ttl == 0 then
    redis.call('SET', name, content)
  else
    redis.call('SET', name, content, 'PX', digits(counter.ttl))
  end
  redis.set_repl(redis.REPL_ALL)
end

---@type table<string, fun(): string[]>
local operations = {}

function operations.commit()
  local durable, writes, counters, version = text() == '1', {}, {}, 0
  for i = 1, number() do
    local name, expected = 'e' .. text(), number()
    if expected >= 0 and get(name) ~= expected then return reply('conflict') end
    writes[i] = { name = name, delete = text() == '1', ttl = number(), content = text() }
  end
  for _ = 1, number() do
    local refusal = add(counters)
    if refusal then return refusal end
  end
  if durable then
    -- An empty commit vouches for the newest one, so that losing it alone is no loss.
    version = (#writes > 0 or next(counters)) and nextVersion() or tonumber(redis.call('HGET', data, 'version'))
    if mark ~= 0 then put(witness, version, after(WITNESS_TTL), '') end
    for _, name in ipairs(redis.call('ZRANGE', expiry, 1, digits(now), 'BYSCORE', 'LIMIT', 0, 500)) do drop(name) end
  end
  for _, write in ipairs(writes) do
    if write.delete then drop(write.name) else put(write.name, version, after(write.ttl), write.content) end
  end
  for name, counter in pairs(counters) do saveCounter(name, counter, version) end
  return reply('ok', digits(version))
end

function operations.get() return reply('ok', redis.call('HGET', data, text()) or '') end

-- One page: whether more may follow, and then names and records in turn.
function operations.scan()
  local names = redis.call('ZRANGE', index, text(), text(), 'BYLEX', 'LIMIT', 0, 500)
  local page, bytes = reply('ok', #names == 500 and 'more' or ''), 0
  for _, name in ipairs(names) do
    if bytes > 2097152 then
      page[3] = 'more'
      break
    end
    local record = redis.call('HGET', data, name) or ''
    page[#page + 1] = name
    page[#page + 1] = record
    bytes = bytes + #record
  end
  return page
end

-- The operations below are given scratch keys, which expire if the client dies.

function operations.snapshot()
  for i = 1, 2 do
    redis.call('COPY', LIVE[i], KEYS[i])
    redis.call('PEXPIRE', KEYS[i], SCRATCH_TTL)
  end
  return reply('ok', digits(redis.call('ZCARD', index)))
end

function operations.stage()
  local version = nextVersion()
  while taken < #ARGV do put(text(), version, number(), text()) end
  redis.call('HINCRBY', data, 'batches', 1)
  for i = 1, 3 do redis.call('PEXPIRE', KEYS[i], SCRATCH_TTL) end
  return reply('ok')
end

function operations.swap()
  if redis.call('HGET', data, 'batches') ~= text() then return reply('incomplete') end
  local own = redis.call('ZLEXCOUNT', LIVE[2], '[estore/', '(estore0')
  if text() ~= '1' and redis.call('ZCARD', LIVE[2]) > own then return reply('notempty') end
  redis.call('HDEL', data, 'batches')
  nextVersion()
  for i = 1, 3 do
    redis.call('UNLINK', LIVE[i])
    if redis.call('PERSIST', KEYS[i]) == 1 then redis.call('RENAME', KEYS[i], LIVE[i]) end
  end
  return reply('ok')
end

local refused = fence()
-- The flag stops every replica, also those that start later and remember nothing.
if refused == 'wentback' and operation == 'commit' then redis.call('HSETNX', data, 'wentback', digits(now)) end
if refused then return reply(refused) end
-- A server that thaws must not run what its client has already given up on.
if deadline ~= 0 and now > deadline then return reply('late') end
return operations[operation]()
