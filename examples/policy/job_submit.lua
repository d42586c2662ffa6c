-- Holds jobs in a reservation to the rules in reservation_rules.lua, and tells the user all that must change.

-- slurmctld does not look for modules beside the script.
package.path = debug.getinfo(1, "S").source:match("^@(.*/)") .. "?.lua;" .. package.path
local RULES = require("reservation_rules")

-- A field that the user left out holds NO_VAL or NO_VAL16, by its width, and those are larger than any limit.
local function given(value, unset)
    return value ~= unset and value or nil
end

local function check_nodes(job, rules)
    local most = given(job.max_nodes, slurm.NO_VAL) or given(job.min_nodes, slurm.NO_VAL)
    if most and rules.max_nodes and most > rules.max_nodes then
        return ("ask for at most --nodes=%d"):format(rules.max_nodes)
    end
end

local function check_time(job, rules)
    if rules.max_minutes and (given(job.time_limit, slurm.NO_VAL) or 0) > rules.max_minutes then
        return ("ask for at most --time=%d (minutes)"):format(rules.max_minutes)
    end
end

local function check_memory(job, rules)
    local nodes = math.max(given(job.min_nodes, slurm.NO_VAL) or 1, 1)
    local memory = job.min_mem_per_node or job.min_mem_per_cpu and job.min_mem_per_cpu * math.ceil(job.min_cpus / nodes)
    if rules.max_memory and (job.mem_per_tres or memory and (memory == 0 or memory > rules.max_memory)) then -- 0 is all
        return ("ask for at most --mem=%dG"):format(rules.max_memory / 1024)
    end
end

local function check_cpus(job, rules)
    local cpus = given(job.cpus_per_task, slurm.NO_VAL16) or 1
    if rules.cpus_per_task and cpus ~= rules.cpus_per_task then
        return ("use --cpus-per-task=%d"):format(rules.cpus_per_task)
    elseif rules.max_cpus_per_task and cpus > rules.max_cpus_per_task then
        return ("ask for at most --cpus-per-task=%d"):format(rules.max_cpus_per_task)
    end
end

local function check_gres(job, rules)
    if not rules.gres then
        return nil
    end
    -- gres:gpu:2 up to Slurm 23.02, then gres/gpu:2. The other ways to ask for GPUs have fields of their own.
    local gres = job.gres and job.gres:gsub("gres[:/]", "")
    local otherwise = job.tres_per_job or job.tres_per_socket or (job.tres_per_task or ""):find("gres")
    if #rules.gres == 0 then
        return (gres or otherwise) and "leave out --gres and --gpus" or nil
    end
    for _, allowed in ipairs(rules.gres) do
        if gres == allowed and not otherwise then
            return nil
        end
    end
    return "use --gres=" .. table.concat(rules.gres, " or --gres=")
end

local function check_exclusive(job, rules)
    if rules.exclusive ~= nil and rules.exclusive ~= (job.shared == slurm.JOB_SHARED_NONE) then
        return rules.exclusive and "use --exclusive" or "leave out --exclusive"
    end
end

local function check_partition(job, rules)
    if rules.partition and job.partition and job.partition ~= rules.partition then
        return ("use --partition=%s, or leave it out"):format(rules.partition)
    end
end

local CHECKS = { check_nodes, check_time, check_memory, check_cpus, check_gres, check_exclusive, check_partition }

local function fill_in(job, rules)
    if rules.partition and not job.partition then
        job.partition = rules.partition
    end
    if rules.max_nodes and job.max_nodes == slurm.NO_VAL then -- or many tasks could spread over any number
        job.min_nodes, job.max_nodes = given(job.min_nodes, slurm.NO_VAL) or 1, rules.max_nodes
    end
    if rules.max_minutes and job.time_limit == slurm.NO_VAL then
        job.time_limit = rules.max_minutes
        slurm.log_user("reservation %s: the time limit is %d minutes", job.reservation, rules.max_minutes)
    end
end

function slurm_job_submit(job_desc, part_list, submit_uid)
    local verdict = slurm.SUCCESS
    for name in (job_desc.reservation or ""):gmatch("[^,]+") do
        for _, check in ipairs(RULES[name] and CHECKS or {}) do
            local advice = check(job_desc, RULES[name])
            if advice then
                slurm.log_user("reservation %s: %s", name, advice)
                verdict = slurm.ERROR
            end
        end
        if RULES[name] and verdict == slurm.SUCCESS then
            fill_in(job_desc, RULES[name])
        end
    end
    if verdict ~= slurm.SUCCESS then
        slurm.log_info("refused a job of uid %d in reservation %s", submit_uid, job_desc.reservation)
    end
    return verdict
end

-- A job cannot be moved into one of these reservations after it has been checked.
function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
    for name in (job_desc.reservation or ""):gmatch("[^,]+") do
        if RULES[name] and modify_uid ~= 0 then
            return slurm.ESLURM_ACCESS_DENIED
        end
    end
    return slurm.SUCCESS
end
