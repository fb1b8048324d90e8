local time = redis.call('TIME')
local stamp = time[1] .. ',' .. time[2] .. ',' .. time[1] .. '\n'
local header, parts, count = 'tickgate/2\n', {}, 0
for place, calm, seal, line, rest in ARGV[1]:gmatch('(%d+) (%d+)([^\t]*)\t([^\t]*)\t([^\t]*)\t') do
  count = count + 1
  local key, part = KEYS[count], '+'
  local unseen = seal ~= '' and redis.pcall('GETRANGE', key, place, '-1')
  if unseen == seal and time[1] < calm then
    if line ~= '' then redis.call('APPEND', key, line .. stamp) end
  else
    local keep, extra, fold = rest:match('(%d+) (%d+)(.*)')
    local is_new, refusal = false, false
    if type(unseen) == 'string' and unseen:sub(1, #seal) == seal then
      unseen = unseen:sub(#seal + 1)
    else
      part, calm, fold, unseen = '=', '0', '', redis.pcall('GET', key)
      if not unseen then
        unseen, is_new = header, true
      elseif type(unseen) ~= 'string' then
        if not unseen.err:find('WRONGTYPE') then return unseen end
        refusal = '!'
      elseif unseen:sub(1, #header) ~= header then
        refusal = unseen:find('^tickgate/%d') and '!version' or '!'
      end
    end
    if not refusal and unseen ~= '' and (unseen:sub(-1) ~= '\n' or unseen:find('\t', 1, true)) then
      refusal = '!damaged'
    end
    if not refusal then
      if line ~= '' then line = line .. stamp elseif is_new then keep = '0' end
      if fold ~= '' then
        redis.call('SET', key, fold .. unseen .. line, 'KEEPTTL')
      elseif line ~= '' then
        redis.call('APPEND', key, is_new and header .. line or line)
      end
      if keep ~= '0' and time[1] >= calm then
        local left = (is_new or fold ~= '' and unseen == '') and 0 or redis.call('PTTL', key)
        local ttl = ('%.0f'):format(math.min(math.max(left, keep + 0) + extra, 1e13))
        redis.call('PEXPIRE', key, ttl)
        part = ttl .. part
      end
    end
    part = refusal or part .. unseen
  end
  parts[count] = part
end
return stamp .. (count == 1 and parts[1] or table.concat(parts, '\t'))
