-- Arguments: the body's size (0 for a GET), the mean pause between a connection's calls in
-- milliseconds, and how many functions to call in turn (0 for the URL as it is).

function init(args)
  local body, pause, functions = tonumber(args[1]), tonumber(args[2]), tonumber(args[3])
  if body > 0 then
    wrk.method, wrk.body = "POST", string.rep("x", body)
  end
  if pause > 0 then
    -- wrk takes whole milliseconds.
    delay = function() return math.floor(pause + math.random()) end
  end
  if functions > 0 then
    local requests, turn = {}, 0
    for index = 1, functions do
      requests[index] = wrk.format(nil, "/function/function-" .. (index - 1))
    end
    request = function()
      turn = (turn + 7919) % functions
      return requests[turn + 1]
    end
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print("result", summary.requests, summary.duration, failed, latency:percentile(99))
end
