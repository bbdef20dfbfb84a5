-- Sends one request for each of a series of numbered objects, and ends when all are answered.
-- Its arguments: the method, the container's path, the first number, the step, the count,
-- and the size of a body if not 16 bytes.
local method, container, first, step, count, head, padding
-- wrk spends the first request on a dry run.
local sent, answered = -2, 0

function init(args)
  method, container = args[1], args[2]
  first, step, count = tonumber(args[3]), tonumber(args[4]), tonumber(args[5])
  padding = string.rep("x", (tonumber(args[6]) or 16) - 16)
  head = wrk.format("X", "/"):sub(4, -3)
end

function request()
  sent = sent + 1
  if sent >= count then return "GET /healthcheck" .. head .. "\r\n" end
  -- Names arrive in no order, and every fifth sorts before all the others.
  local number = first + math.max(sent, 0) * step
  local name = string.format("%d-%04x%04x", number % 5, number * 40503 % 65536, math.floor(number / 65536))
  local body = method == "PUT" and string.format("Content-Length: %d\r\n\r\n%016d", #padding + 16, number) .. padding
    or "\r\n"
  return method .. " " .. container .. "/" .. name .. head .. body
end

function response(status, _, body)
  if status >= 300 then
    print("a request was answered with " .. status)
    os.exit(1)
  end
  if body ~= "OK" then answered = answered + 1 end
  if answered == count then
    print("FINISHED")
    os.exit(0)
  end
end
