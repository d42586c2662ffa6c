-- Tells the submitter what the controller received, when the job's comment asks for it.

local FIELDS = {
    "min_cpus", "num_tasks", "cpus_per_task", "pn_min_cpus", "min_nodes", "max_nodes", "ntasks_per_node",
    "ntasks_per_socket", "sockets_per_node", "cores_per_socket", "threads_per_core", "time_limit", "time_min",
    "min_mem_per_node", "min_mem_per_cpu", "pn_min_tmp_disk", "mail_type", "mail_user", "begin_time", "nice",
    "requeue", "shared", "features", "tres_per_node", "tres_per_job", "dependency", "array_inx", "name",
    "tres_per_socket", "tres_per_task", "cpus_per_tres", "mem_per_tres", "tres_bind", "tres_freq", "ntasks_per_core",
    "ntasks_per_tres", "req_nodes", "exc_nodes", "priority", "bitflags", "contiguous", "reboot", "delay_boot",
    "req_switch", "wait4switch", "acctg_freq", "licenses", "partition", "std_in", "std_out", "work_dir",
}

function slurm_job_submit(job_desc, part_list, submit_uid)
    if job_desc.comment == "greet" then
        slurm.log_user("welcome from the site")
    elseif job_desc.comment == "echo" then
        for _, name in ipairs(FIELDS) do
            slurm.log_user("received %s=%s", name, tostring(job_desc[name]))
        end
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
    return slurm.SUCCESS
end
