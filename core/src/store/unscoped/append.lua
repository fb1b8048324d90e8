local header, generation, keep, extra, calls = ARGV[1]:match('^(%S+ %S+ )(%d+) (%d+) (%d+) (.*)')
local value, last = redis.pcall('GET', KEYS[1]), 0
if not value then
  value = header .. generation .. '\n'
elseif value.err then
  return value.err:find('WRONGTYPE') and '!' or value
elseif value:sub(1, #header) ~= header then
  return value:find('^tickgate/%d') and '!version' or '!'
else
  local checksum = value:sub(-8)
  value = value:sub(1, -9)
  if redis.sha1hex(value):sub(1, 8) ~= checksum then return '!damaged' end
  last = tonumber(value:sub(-17, -2))
end
local time = redis.call('TIME')
local stamp = time[1] .. ('00000' .. time[2]):sub(-6)
local ahead = math.max(last + 1 - stamp, 0)
if ahead > 0 then stamp = string.format('%.0f', last + 1) end
value = value .. calls .. ' ' .. stamp .. '\n'
if keep ~= '0' then
  local ttl = math.max(redis.call('PTTL', KEYS[1]), keep + math.ceil(ahead / 1000)) + extra
  ttl = string.format('%.0f', math.min(ttl, 1e13))
  redis.call('SET', KEYS[1], value .. redis.sha1hex(value):sub(1, 8), 'PX', ttl)
end
return value
