-- What each reservation allows. Times are minutes and memory is MiB for each node; a rule that is left out is no limit.

return {
    -- Notebooks for a class: small, short, and never a whole node.
    course = {
        max_nodes = 1,
        max_minutes = 240,
        max_memory = 4 * 1024,
        max_cpus_per_task = 4,
        gres = {},
        exclusive = false,
        partition = "main",
    },
    -- Timing runs, which need nodes to themselves.
    benchmark = {
        max_nodes = 2,
        max_minutes = 30,
        max_memory = 60 * 1024,
        cpus_per_task = 8,
        exclusive = true,
        partition = "main",
    },
    -- Model training, on half or all of a node's GPUs.
    training = {
        max_nodes = 1,
        max_minutes = 24 * 60,
        max_memory = 48 * 1024,
        max_cpus_per_task = 8,
        gres = { "gpu:k80:2", "gpu:k80:4" },
        partition = "gpu",
    },
}
