-- The table `slurm` and the arguments of slurm_job_submit. Returns the function that checks one job.

local sandbox, interface = ...

-- Locals, because the script may reuse these names.
local error = error
local ipairs = ipairs
local pairs = pairs
local rawget = rawget
local select = select
local setmetatable = setmetatable
local tonumber = tonumber
local tostring = tostring
local type = type
local find = string.find
local format = string.format
local gsub = string.gsub
local match = string.match
local upper = string.upper
local concat = table.concat
local ceil = math.ceil
local modf = math.modf
local globals = _G

local MAX_LINES = 1000 -- of messages, and again of the log, for one job
local MEM_PER_CPU = 2 ^ 63
local NO_VAL = 2 ^ 32 - 2
local CORE_SPEC_THREAD = 2 ^ 15
local UNLISTED_ERROR = 2 ^ 20 -- codes above this stand for errors that codes.py lacks

local UP_TO_NUL = "^[^\0]*"
if _VERSION == "Lua 5.1" then
    UP_TO_NUL = "^[^%z]*"
end

local site -- partitions, reservations and accounting

-- Of the job being checked:
local report -- kinds and texts in turn, for Python
local lines_left -- of messages, and of the log
local values -- the fields of job_desc that are set
local written -- the names of the fields that the script wrote
local variables -- what it wrote to job_desc.environment

-- Returns a string or number as C would take it, up to the first NUL, and nil for any other value.
local function as_text(value)
    if type(value) ~= "string" and type(value) ~= "number" then
        return nil
    end
    return match(tostring(value), UP_TO_NUL)
end

local function add_to_report(kind, text)
    report[#report + 1] = kind
    report[#report + 1] = text
end

-- slurm -----------------------------------------------------------------------------------------------------------------

-- Reports a message for the user, or a line of the log with its level as the kind.
local function say(kind, text)
    local stream = "log"
    if kind == "message" then
        stream = "message"
    end
    if lines_left[stream] > 0 then
        lines_left[stream] = lines_left[stream] - 1
        add_to_report(kind, as_text(text) or "(null)")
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
    if level == 0 then
        say("info", text)
    else
        say("debug", text)
    end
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

-- Follows Slurm's time_str2mins, whose INFINITE and NO_VAL reach a script through a signed integer, as -1 and -2.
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
    local minutes
    if days or #parts == 3 then -- hours[:minutes[:seconds]]
        minutes = parts[1] * 60 + (parts[2] or 0) + (parts[3] or 0) / 60
    else -- minutes[:seconds]
        minutes = parts[1] + (parts[2] or 0) / 60
    end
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

-- Returns the converted value, or raises the error that Lua gives for an argument of the wrong type.
local function checked(value, name, convert, expected)
    local converted = convert(value)
    if not converted then
        error(format("bad value for %s (%s expected, got %s)", name, expected, type(value)), 0)
    end
    return converted
end

-- Returns what is left of a number after C converts it to an unsigned type with `size` values.
local function wrapped(number, size)
    if number - number ~= 0 then -- infinite, or not a number
        return 0.0
    end
    return (modf(number) + 0.0) % size
end

-- Look a variable up in a list of NAME=value entries, each of which follows a NUL.
local function value_in(entries, name)
    local _, equals_sign = find(entries, "\0" .. name .. "=", 1, true)
    if equals_sign then
        return as_text(entries:sub(equals_sign + 1))
    end
end

local function is_inherited(name)
    return not values.exported or find(values.exported, "\0" .. name .. "\0", 1, true) or find(name, "^SLURM")
end

-- job_desc.environment: what the script wrote, or else the job's own variable, or else the one that it inherits.
local environment = setmetatable({}, {
    __index = function(_, name)
        name = checked(name, "a variable's name", as_text, "string")
        if variables[name] then
            return variables[name]
        end
        local own = value_in(values.own_variables, name)
        if not own and is_inherited(name) then
            return value_in(values.submitter_variables, name)
        end
        return own
    end,
    __newindex = function(_, name, value)
        name = checked(name, "a variable's name", as_text, "string")
        variables[name] = checked(value, "job_desc.environment." .. name, as_text, "string")
    end,
})

local function association()
    return site.accounts[values.account or site.default_account or ""] or {}
end

-- The fields that are worked out when they are read.
local computed = {
    environment = function() return environment end,
    argv = function() return { [0] = "script" } end,
    default_account = function() return site.default_account end,
    default_qos = function() return association().default_qos end,
    assoc_qos = function() return association().assoc_qos end,
    thread_spec = function()
        if values.core_spec and values.core_spec >= CORE_SPEC_THREAD then
            return values.core_spec - CORE_SPEC_THREAD
        end
        return nil
    end,
    core_spec = function()
        if values.core_spec and values.core_spec < CORE_SPEC_THREAD then
            return values.core_spec
        end
        return nil
    end,
}

-- Follows Slurm's _get_job_req_field.
local function read_field(_, name)
    name = interface.aliases[name] or name
    if not interface.readable[name] then
        return nil
    elseif computed[name] then
        return computed[name]()
    end
    return values[name] or interface.unset[name]
end

local function store(name, value)
    values[name] = value
    written[name] = true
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
        if number < MEM_PER_CPU then
            store_memory(number, nil)
        else
            store_memory(nil, number - MEM_PER_CPU)
        end
    elseif name == "thread_spec" then
        store("core_spec", number % CORE_SPEC_THREAD + CORE_SPEC_THREAD)
    elseif name == "site_factor" and number > 2 ^ 31 and number ~= NO_VAL then -- it is signed
        store(name, number - 2 ^ 32)
    else
        store(name, number)
    end
end

-- Returns a list of generic resources with the release's prefix on each item, once.
local function with_gres_prefix(text)
    local prefix = interface.gres_prefix
    local prefixed = prefix .. gsub(text, ",", "," .. prefix)
    return (gsub(prefixed, prefix .. prefix, prefix))
end

-- Follows Slurm's _set_job_req_field.
local function write_field(_, given_name, value)
    local name = interface.aliases[given_name] or given_name
    local size = interface.writable[name]
    if not size then
        say("error", "_set_job_field: unrecognized field: " .. tostring(given_name))
    elseif size > 0 then
        local number = checked(value, "job_desc." .. given_name, tonumber, "number")
        write_number(name, wrapped(number, size))
    else
        local text = checked(value, "job_desc." .. given_name, as_text, "string")
        if text == "" then
            store(name, nil)
        elseif given_name == "gres" then
            store(name, with_gres_prefix(text))
        else
            store(name, text)
        end
    end
end

-- A check ---------------------------------------------------------------------------------------------------------------

-- Returns partitions or reservations as a script sees them: their fields can be read, but not listed.
local function records(entries)
    local list = {}
    for name, fields in pairs(entries) do
        list[name] = setmetatable({}, { __index = fields })
    end
    return list
end

-- Runs the script's top level, as Slurm's slurm_lua_loadscript does. Returns a message if that fails.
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
    local job_desc = setmetatable({}, { __index = read_field, __newindex = write_field })
    return globals.slurm_job_submit(job_desc, records(site.partitions), values.submit_uid)
end

local function report_failure(problem)
    if sandbox.overdue() then
        add_to_report("stopped", as_text(problem))
    else
        add_to_report("failed", as_text(problem))
    end
end

local function report_code(result)
    if not tonumber(result) then
        say("info", "non-numeric return code")
    end
    local code = wrapped(tonumber(result) or 0, 2 ^ 32)
    local name = error_names[code - UNLISTED_ERROR] or ""
    if code >= 2 ^ 31 then -- it is signed
        code = code - 2 ^ 32
    end
    add_to_report("code", format("%.0f %s", code, name))
end

local function report_writes()
    for name in pairs(written) do
        local value = values[name] or ""
        if type(value) == "number" then
            value = format("%.0f", value)
        end
        add_to_report("write", name .. "=" .. value)
    end
    for name, value in pairs(variables) do
        add_to_report("variable", name .. "=" .. value)
    end
end

local loaded = false

local function run_script()
    if not loaded then
        local problem = load_script()
        if problem then
            add_to_report("stopped", as_text(problem))
            return
        end
        loaded = true
    end
    local ok, result = sandbox.run(submit)
    if ok then
        report_code(result)
        report_writes()
    else
        report_failure(result)
    end
end

-- Checks one job. `new_site` is nil if the site has not changed. Returns the report, joined by NULs.
return function(fields, new_site)
    report = {}
    lines_left = { message = MAX_LINES, log = MAX_LINES }
    values = fields
    written = {}
    variables = {}
    if new_site then
        site = new_site
        slurm.reservations = records(site.reservations)
        slurm.jobs = {}
    end
    run_script()
    return concat(report, "\0")
end
