-- The table `slurm` and the arguments of slurm_job_submit. Returns the function that checks one job.

local sandbox, interface = ...

-- Locals, because the script may reuse these names.
local error, ipairs, pairs, rawget, select = error, ipairs, pairs, rawget, select
local setmetatable, tonumber, tostring, type = setmetatable, tonumber, tostring, type
local find, format, gsub, match, upper = string.find, string.format, string.gsub, string.match, string.upper
local concat, ceil, modf, getenv, globals = table.concat, math.ceil, math.modf, os.getenv, _G

local MAX_LINES = 1000 -- of messages, and again of the log, for one job
local MEM_PER_CPU, NO_VAL, THREAD_SPEC = 2 ^ 63, 2 ^ 32 - 2, 2 ^ 15
local UNLISTED_ERROR = 2 ^ 20

local site -- partitions, reservations and accounting
local report, room, values, written, variables -- of the job being checked

-- As C would take it: up to the first NUL.
local function as_text(value)
    if type(value) ~= "string" and type(value) ~= "number" then
        return nil
    end
    return match(tostring(value), _VERSION == "Lua 5.1" and "^[^%z]*" or "^[^\0]*")
end

local function add(kind, text)
    report[#report + 1] = kind
    report[#report + 1] = text
end

-- slurm -----------------------------------------------------------------------------------------------------------------

local function say(kind, text)
    local stream = kind == "message" and kind or "log"
    if room[stream] > 0 then
        room[stream] = room[stream] - 1
        add(kind, as_text(text) or "(null)")
    end
end

local slurm = interface.constants
globals.slurm = slurm

function slurm.user_msg(text)
    say("message", text)
end

function slurm.error(text)
    say("error", text)
end

function slurm.log(level, text)
    say(level == 0 and "info" or "debug", text)
end

function slurm.log_user(...)
    slurm.user_msg(format(...))
end

function slurm.log_error(...)
    slurm.error(format(...))
end

for level, name in ipairs({ "info", "verbose", "debug", "debug2", "debug3", "debug4" }) do
    slurm["log_" .. name] = function(...)
        slurm.log(level - 1, format(...))
    end
end

function globals.print(...)
    local words = { ... }
    for index = 1, select("#", ...) do
        words[index] = tostring(words[index])
    end
    say("info", concat(words, "\t"))
end

function slurm.get_qos_priority(name)
    return site.qos_priorities[name]
end

-- Slurm returns INFINITE and NO_VAL through a signed integer.
function slurm.time_str2mins(text)
    text = upper(as_text(text) or "")
    if text == "-1" or text == "INFINITE" or text == "UNLIMITED" then
        return -1.0
    end
    local days, clock = match(text, "^(%d+)%-(.*)$")
    local parts = {}
    local rest = gsub((clock or text) .. ":", "(%d+):", function(part)
        parts[#parts + 1] = tonumber(part)
        return ""
    end)
    if rest ~= "" or #parts > 3 then
        return -2.0
    end
    local first, second, third = parts[1], parts[2] or 0, parts[3] or 0
    local minutes = (days or #parts == 3) and first * 60 + second + third / 60 or first + second / 60
    return (tonumber(days) or 0) * 1440.0 + ceil(minutes)
end

-- From 23.02 Slurm names all of its several hundred errors. One that we do not list must not be nil, which accepts.
local error_names = {}
if interface.names_every_error then
    setmetatable(slurm, {
        __index = function(_, name)
            if type(name) == "string" and (find(name, "^ES[LP][%u%d_]+$") or find(name, "^SLURM[%u_]+_ERROR$")) then
                error_names[#error_names + 1] = name
                slurm[name] = UNLISTED_ERROR + #error_names
                return slurm[name]
            end
        end,
    })
end

-- job_desc --------------------------------------------------------------------------------------------------------------

local function checked(value, name, convert, expected)
    return convert(value) or error(format("bad value for %s (%s expected, got %s)", name, expected, type(value)), 0)
end

-- What C's conversion to an integer type of that size leaves.
local function wrapped(number, size)
    if number - number ~= 0 then
        return 0.0
    end
    return (modf(number) + 0.0) % size
end

local environment = setmetatable({}, {
    __index = function(_, name)
        name = checked(name, "a variable's name", as_text, "string")
        local _, last = find(values.own_variables, "\0" .. name .. "=", 1, true)
        if variables[name] or last then
            return variables[name] or as_text(values.own_variables:sub(last + 1))
        elseif not values.exported or find(values.exported, "\0" .. name .. "\0", 1, true) or find(name, "^SLURM") then
            return getenv(name)
        end
    end,
    __newindex = function(_, name, value)
        name = checked(name, "a variable's name", as_text, "string")
        variables[name] = checked(value, "job_desc.environment." .. name, as_text, "string")
    end,
})

local function association()
    return site.accounts[values.account or site.default_account or ""] or {}
end

local computed = {
    environment = function() return environment end,
    argv = function() return { [0] = "script" } end,
    default_account = function() return site.default_account end,
    default_qos = function() return association().default_qos end,
    assoc_qos = function() return association().assoc_qos end,
    thread_spec = function()
        return values.core_spec and values.core_spec >= THREAD_SPEC and values.core_spec - THREAD_SPEC or nil
    end,
    core_spec = function() return values.core_spec and values.core_spec < THREAD_SPEC and values.core_spec or nil end,
}

local function read(_, name)
    name = interface.aliases[name] or name
    if not interface.readable[name] then
        return nil
    elseif computed[name] then
        return computed[name]()
    end
    return values[name] or interface.unset[name]
end

local function store(name, value)
    values[name], written[name] = value, true
end

-- One number holds either kind of memory, and a float cannot tell its last digits from the mark for "per CPU".
local function store_memory(per_node, per_cpu)
    values.pn_min_memory = per_node or MEM_PER_CPU + per_cpu
    store("min_mem_per_node", per_node)
    store("min_mem_per_cpu", per_cpu)
end

local function write_number(name, number)
    if name == "min_mem_per_cpu" then
        store_memory(nil, number % MEM_PER_CPU)
    elseif name == "min_mem_per_node" or name == "pn_min_memory" then
        store_memory(number < MEM_PER_CPU and number or nil, number >= MEM_PER_CPU and number - MEM_PER_CPU or nil)
    elseif name == "thread_spec" then
        store("core_spec", number % THREAD_SPEC + THREAD_SPEC)
    elseif name == "site_factor" then
        store(name, number > 2 ^ 31 and number ~= NO_VAL and number - 2 ^ 32 or number)
    else
        store(name, number)
    end
end

local function write(_, given, value)
    local name = interface.aliases[given] or given
    local size = interface.writable[name]
    if not size then
        say("error", "_set_job_field: unrecognized field: " .. tostring(given))
    elseif size > 0 then
        write_number(name, wrapped(checked(value, "job_desc." .. given, tonumber, "number"), size))
    else
        local text = checked(value, "job_desc." .. given, as_text, "string")
        if given == "gres" and text ~= "" then
            local prefix = interface.gres_prefix
            text = gsub(prefix .. gsub(text, ",", "," .. prefix), prefix .. prefix, prefix)
        end
        store(name, text ~= "" and text or nil)
    end
end

-- A check ---------------------------------------------------------------------------------------------------------------

local function records(entries)
    local list = {}
    for name, fields in pairs(entries) do
        list[name] = setmetatable({}, { __index = fields })
    end
    return list
end

local function load_script()
    local chunk, problem = sandbox.load()
    if not chunk then
        return problem
    end
    local ok, result = sandbox.run(chunk)
    if not ok then
        return result
    elseif (tonumber(result) or 0) ~= 0 then
        return format("%s: returned %s on load", sandbox.path, result)
    end
    for _, name in ipairs({ "slurm_job_submit", "slurm_job_modify" }) do
        if type(rawget(globals, name)) ~= "function" then
            return format("%s: the function %s is missing, and Slurm requires it", sandbox.path, name)
        end
    end
end

local function submit()
    local job_desc = setmetatable({}, { __index = read, __newindex = write })
    return globals.slurm_job_submit(job_desc, records(site.partitions), values.submit_uid)
end

local function conclude(ok, result)
    if not ok then
        return add(sandbox.overdue() and "stopped" or "failed", as_text(result))
    elseif not tonumber(result) then
        say("info", "non-numeric return code")
    end
    local code = wrapped(tonumber(result) or 0, 2 ^ 32)
    add("code", format("%.0f %s", code < 2 ^ 31 and code or code - 2 ^ 32, error_names[code - UNLISTED_ERROR] or ""))
    for name in pairs(written) do
        add("write", name .. "=" .. (type(values[name]) == "number" and format("%.0f", values[name]) or values[name] or ""))
    end
    for name, value in pairs(variables) do
        add("variable", name .. "=" .. value)
    end
end

local loaded = false

-- Returns kinds and texts in turn, joined by NULs.
return function(fields, new_site)
    report, room, values, written, variables = {}, { message = MAX_LINES, log = MAX_LINES }, fields, {}, {}
    if new_site then
        site = new_site
        slurm.reservations, slurm.jobs = records(site.reservations), {}
    end
    local problem = not loaded and load_script()
    if problem then
        add("stopped", as_text(problem))
    else
        loaded = true
        conclude(sandbox.run(submit))
    end
    return concat(report, "\0")
end
