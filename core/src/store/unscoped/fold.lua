local expiry, folded = ARGV[1]:match('^(%d+) (.*)')
local head, value = folded:match('^.-\n'), redis.call('GET', KEYS[1])
if not value or value:sub(1, #head) ~= head then return 0 end
local body = value:sub(1, -9)
local _, cut = body:find(folded:sub(-18), 1, true)
if not cut or redis.sha1hex(body):sub(1, 8) ~= value:sub(-8) then return 0 end
folded = folded .. body:sub(cut + 1)
redis.call('SET', KEYS[1], folded .. redis.sha1hex(folded):sub(1, 8), 'KEEPTTL')
if cut == #body then redis.call('PEXPIREAT', KEYS[1], expiry) end
return 1
