-- Keeps a script's mistakes from harming the process that runs it. Returns the table `sandbox`, at the end of this file.

local script_path, max_seconds = ...

-- Locals, because the script may reuse these names.
local error = error
local ipairs = ipairs
local rawget = rawget
local rawset = rawset
local setmetatable = setmetatable
local tostring = tostring
local type = type
local xpcall = xpcall
local create = coroutine.create
local resume = coroutine.resume
local status = coroutine.status
local getinfo = debug.getinfo
local sethook = debug.sethook
local find = string.find
local gsub = string.gsub
local sub = string.sub
local open = io.open
local now = os.time
local compile = loadstring or load
local globals = _G

local INSTRUCTIONS_BETWEEN_TIME_CHECKS = 1000
local MAX_STACK_LEVELS = 20 -- searched for the script's line
local BYTE_ORDER_MARK = "\239\187\191"

-- Time --------------------------------------------------------------------------------------------------------------

-- Counting the seconds in which the script was seen to run is proof against a suspended process or a clock being set.
local last_second = nil
local seconds = 0

local function overdue()
    return seconds > max_seconds + 1
end

-- Raises an error once the script has run for too long.
local function check_time()
    local second = now()
    if second ~= last_second then
        last_second = second
        seconds = seconds + 1
    end
    if overdue() then
        sethook(check_time, "", 1) -- so that pcall cannot carry on
        error("the script was stopped after running for " .. max_seconds .. " seconds", 0)
    end
end

-- coroutine.create, with the time limit.
local function create_limited(body)
    local thread = create(body)
    sethook(thread, check_time, "", INSTRUCTIONS_BETWEEN_TIME_CHECKS)
    return thread
end

local function results_or_error(ok, ...)
    if not ok then
        error((...), 0)
    end
    return ...
end

-- coroutine.wrap, with the time limit.
local function wrap_limited(body)
    local thread = create_limited(body)
    return function(...)
        return results_or_error(resume(thread, ...))
    end
end

-- Wraps a function that can take long without running enough instructions to reach the hook.
local function with_time_check(slow)
    return function(...)
        check_time()
        return slow(...)
    end
end

coroutine.create = with_time_check(create_limited)
coroutine.wrap = with_time_check(wrap_limited)
os.execute = with_time_check(os.execute)
io.popen = with_time_check(io.popen)

-- Lua runs finalizers, and the handler of an error from a hook, without hooks, so the time limit would not hold in them.
function globals.xpcall(body, handler, ...)
    return xpcall(body, function(problem)
        if overdue() then
            return problem
        end
        return handler(problem)
    end, ...)
end

function globals.setmetatable(object, metatable)
    if type(metatable) == "table" then
        rawset(metatable, "__gc", nil)
    end
    return setmetatable(object, metatable)
end

newproxy = nil

-- The process ---------------------------------------------------------------------------------------------------------

python = nil
package.loaded.python = nil
package.loadlib = nil
for name in pairs(debug) do
    if name ~= "getinfo" and name ~= "traceback" then
        debug[name] = nil
    end
end

function os.exit()
    error("os.exit would end the controller", 2)
end

function os.setlocale()
    return "C"
end

io.stdin = io.input("/dev/null")
io.stdout = io.output("/dev/null")

-- Files ---------------------------------------------------------------------------------------------------------------

-- Returns the compiled file, or nil and a message.
local function load_file(path)
    local file, problem = open(path, "rb")
    if not file then
        return nil, problem
    end
    local source, reason = file:read("*a")
    file:close()
    if not source then
        return nil, path .. ": " .. reason
    end
    source = gsub(source, "^" .. BYTE_ORDER_MARK, "")
    source = gsub(source, "^#[^\n]*", "") -- a #! line
    return compile(source, "@" .. path)
end

-- A searcher for `require`, which looks in the script's folder.
local function search_beside_script(name)
    local folder = gsub(script_path, "[^/]*$", "")
    local stem = folder .. gsub(name, "%.", "/")
    for _, path in ipairs({ stem .. ".lua", stem .. "/init.lua" }) do
        local file = open(path)
        if file then
            file:close()
            local chunk, problem = load_file(path)
            if not chunk then
                error(problem, 0)
            end
            return chunk, path
        end
    end
    local message = "no file '" .. stem .. ".lua'"
    if _VERSION == "Lua 5.4" then -- its `require` indents the searchers' messages itself
        return message
    end
    return "\n\t" .. message
end

-- `require` finds neither C modules, which are built for another interpreter, nor whatever lies in the current directory.
local searchers = package.searchers or package.loaders
local search_package_path = searchers[2]
searchers[2] = search_beside_script
searchers[3] = search_package_path
searchers[4] = nil
package.path = gsub(
    "/usr/local/share/lua/V/?.lua;/usr/local/share/lua/V/?/init.lua;/usr/share/lua/V/?.lua;/usr/share/lua/V/?/init.lua",
    "V",
    sub(_VERSION, 5)
)

-- Running -------------------------------------------------------------------------------------------------------------

-- Returns an error as text that starts with the script's file and line, even if Lua gave no place, or one in our files.
local function with_location(problem, thread)
    local kind = type(problem)
    if kind == "string" or kind == "number" then
        problem = tostring(problem)
    else
        problem = "a " .. kind .. " value as an error"
    end
    problem = gsub(problem, "^slurm:%d+: ", "")
    if find(problem, "^[^\n]-%.lua:%d+: ") then
        return problem
    end
    for level = 0, MAX_STACK_LEVELS do
        local frame = getinfo(thread, level, "Sl")
        if frame and sub(frame.source, 1, 1) == "@" and frame.currentline > 0 then
            local place = frame.short_src .. ":" .. frame.currentline .. ": "
            if sub(problem, 1, #place) == place then
                return problem
            end
            return place .. problem
        end
    end
    return script_path .. ": " .. problem
end

local sandbox = { path = script_path, overdue = overdue }

-- Calls a function under the time limit. Returns true and its result, or false and a message.
function sandbox.run(body, ...)
    last_second = nil
    seconds = 0
    local thread = create_limited(body)
    local ok, result = resume(thread, ...)
    sethook(thread)
    if rawget(globals, "debug") == nil then
        rawset(globals, "debug", false) -- lupa reads it outside any pcall, where a strict mode's error would be fatal
    end
    if ok and status(thread) ~= "dead" then
        return false, with_location("attempt to yield from outside a coroutine", thread)
    end
    if ok then
        return true, result
    end
    return false, with_location(result, thread)
end

-- Returns the compiled script, or nil and a message.
function sandbox.load()
    return load_file(script_path)
end

-- Returns why the script cannot be compiled, or "" if it can.
function sandbox.syntax_error()
    local _, problem = load_file(script_path)
    return problem or ""
end

return sandbox
