-- Runs the job's comment as the body of slurm_job_submit.

function show(name, value)
    slurm.log_user("%s=%s", name, type(value) == "number" and ("%.0f"):format(value) or tostring(value))
end

function show_all(record, names)
    for name in names:gmatch("%S+") do
        show(name, record[name])
    end
end

function slurm_job_submit(job_desc, part_list, submit_uid)
    local body = job_desc.comment or ""
    job_desc.comment = ""
    return assert((loadstring or load)("local job, part_list, uid = ...; " .. body))(job_desc, part_list, submit_uid)
end

function slurm_job_modify()
    return slurm.SUCCESS
end
