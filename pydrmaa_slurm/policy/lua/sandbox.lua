-- Keeps a script's mistakes from harming the process that runs it.

local script_path, max_seconds = ...

-- Locals, because the script may reuse these names.
local error, ipairs, rawget, rawset, tostring, type = error, ipairs, rawget, rawset, tostring, type
local create, resume, status = coroutine.create, coroutine.resume, coroutine.status
local getinfo, sethook = debug.getinfo, debug.sethook
local find, gsub, sub = string.find, string.gsub, string.sub
local open, now, compile, globals = io.open, os.time, loadstring or load, _G

local INSTRUCTIONS_BETWEEN_LOOKS = 1000

-- Time --------------------------------------------------------------------------------------------------------------

-- Counting the seconds in which the script was seen to run is proof against a suspended process or a clock being set.
local last_second, seconds = nil, 0

local function watch()
    local second = now()
    if second ~= last_second then
        last_second, seconds = second, seconds + 1
    end
    if seconds > max_seconds + 1 then
        sethook(watch, "", 1) -- so that pcall cannot carry on
        error("the script was stopped after running for " .. max_seconds .. " seconds", 0)
    end
end

local function overdue()
    return seconds > max_seconds + 1
end

local function watched(body)
    local thread = create(body)
    sethook(thread, watch, "", INSTRUCTIONS_BETWEEN_LOOKS)
    return thread
end

local function watching(slow)
    return function(...)
        watch()
        return slow(...)
    end
end

local function pass_on(ok, ...)
    if not ok then
        error((...), 0)
    end
    return ...
end

local function wrap(body)
    local thread = watched(body)
    return function(...)
        return pass_on(resume(thread, ...))
    end
end

coroutine.create, coroutine.wrap = watching(watched), watching(wrap)
os.execute, io.popen = watching(os.execute), watching(io.popen)

-- Lua runs finalizers, and the handler of an error from a hook, without hooks.
local xpcall, setmetatable = xpcall, setmetatable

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

python, package.loaded.python, package.loadlib = nil, nil, nil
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

io.stdin, io.stdout = io.input("/dev/null"), io.output("/dev/null")

-- Files ---------------------------------------------------------------------------------------------------------------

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
    source = gsub(gsub(source, "^\239\187\191", ""), "^#[^\n]*", "")
    return compile(source, "@" .. path)
end

local function find_neighbour(name)
    local stem = gsub(script_path, "[^/]*$", "") .. gsub(name, "%.", "/")
    for _, path in ipairs({ stem .. ".lua", stem .. "/init.lua" }) do
        local file = open(path)
        if file then
            file:close()
            local chunk, problem = load_file(path)
            return chunk or error(problem, 0), path
        end
    end
    return (_VERSION == "Lua 5.4" and "" or "\n\t") .. "no file '" .. stem .. ".lua'"
end

-- Neither C modules, which are built for another interpreter, nor whatever lies in the current directory.
local searchers = package.searchers or package.loaders
searchers[2], searchers[3], searchers[4] = find_neighbour, searchers[2], nil
package.path = gsub(
    "/usr/local/share/lua/V/?.lua;/usr/local/share/lua/V/?/init.lua;/usr/share/lua/V/?.lua;/usr/share/lua/V/?/init.lua",
    "V",
    sub(_VERSION, 5)
)

-- Running -------------------------------------------------------------------------------------------------------------

-- The message, starting with a file and line of the script's even if Lua gave none, or one of ours.
local function located(problem, thread)
    local kind = type(problem)
    problem = (kind == "string" or kind == "number") and tostring(problem) or "a " .. kind .. " value as an error"
    problem = gsub(problem, "^slurm:%d+: ", "")
    if find(problem, "^[^\n]-%.lua:%d+: ") then
        return problem
    end
    for level = 0, 20 do
        local frame = getinfo(thread, level, "Sl")
        if frame and sub(frame.source, 1, 1) == "@" and frame.currentline > 0 then
            local place = frame.short_src .. ":" .. frame.currentline .. ": "
            return sub(problem, 1, #place) == place and problem or place .. problem
        end
    end
    return script_path .. ": " .. problem
end

local sandbox = { path = script_path, overdue = overdue }

-- Returns true and the function's result, or false and a message.
function sandbox.run(body, ...)
    last_second, seconds = nil, 0
    local thread = watched(body)
    local ok, result = resume(thread, ...)
    sethook(thread)
    if rawget(globals, "debug") == nil then
        rawset(globals, "debug", false) -- lupa reads it outside any pcall, where a strict mode's error would be fatal
    end
    if ok and status(thread) ~= "dead" then
        ok, result = false, "attempt to yield from outside a coroutine"
    end
    if ok then
        return true, result
    end
    return false, located(result, thread)
end

function sandbox.load()
    return load_file(script_path)
end

function sandbox.syntax_error()
    local _, problem = load_file(script_path)
    return problem or ""
end

return sandbox
