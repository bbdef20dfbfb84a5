-- wrk's side of the yardstick. Its arguments: the method, a file of paths, the size of a body, and for
-- a single pass a file to create once a number of answers have come, and that number. A tab and a range
-- may follow each path.
--
-- Paths stream from the file and a request is one concatenation, or Lua's collector sets the pace.
local paths, method, head, body, is_ranged
local sent, answered = 0, 0

function init(args)
  method, paths = args[1], io.open(args[2])
  is_ranged = paths:read():find("\t")
  paths:seek("set")
  head = wrk.format("X", "/"):sub(4, -3)
  if method == "PUT" then
    head = head .. "Content-Length: " .. args[3] .. "\r\n"
    body = io.open("/dev/urandom", "rb"):read(tonumber(args[3]) - 16)
  elseif args[4] then
    response = function()
      answered = answered + 1
      if answered == tonumber(args[5]) then io.open(args[4], "w"):close() end
    end
  end
end

function request()
  sent = sent + 1
  local path = paths:read() or (paths:seek("set") and paths:read())
  if is_ranged then
    local target, range = path:match("(.*)\t(.*)")
    return "GET " .. target .. head .. "Range: bytes=" .. range .. "\r\n\r\n"
  end
  return method .. " " .. path .. head .. "\r\n" .. (body and string.format("%016d", sent) or "") .. (body or "")
end

function done(summary, latency)
  local e = summary.errors
  print(string.format("RESULT %d %d %d %d %d %d", summary.requests - e.status, summary.duration,
    e.status, e.connect + e.read + e.write + e.timeout, latency:percentile(50), latency:percentile(99)))
end
