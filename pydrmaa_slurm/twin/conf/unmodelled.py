"""Settings and options that would change what a job gets, or when, and that the twin does not follow."""

import re
from collections.abc import Iterable, Mapping

from .syntax import ConfEntries

SBATCH_OPTIONS = {
    "batch",
    "core-spec",
    "gres-flags",
    "priority",
    "resources",
    "segment",
    "switches",
    "thread-spec",
    "tres-per-task",
}

# Patterns for a value.
_ANY = "."
_YES = "^(yes|true|up|1)$"
_POSITIVE = "^0*[1-9]"
_NOT_ALL = "^(?!all$)."
_SHARING = "^(yes|force)(?!:1$)"

# What the twin does instead.
_PLAIN_PRIORITY = "priority comes from PriorityTier, --nice and the order of submission"
_NO_ACCESS_RULES = "everyone may use the partition"
_NO_TOPOLOGY = "nodes are chosen without regard to the network"
_UNSHARED = "cores are never shared between jobs"
_NO_LIMITS = "accounts, QOS and their limits are not checked"

# For each key: the values that matter, and what happens instead.
Rules = Mapping[str, tuple[str, str]]
CLUSTER: Rules = {
    "accountingstorageenforce": ("assoc|limits|qos|safe|wckeys|all|[1-9]", _NO_LIMITS),
    "allowspecresourcesusage": (_YES, "--core-spec and --thread-spec have no effect"),
    "burstbuffertype": (_ANY, "jobs do not wait for burst buffers"),
    "clifilterplugins": (_ANY, "these plugins are not run"),
    "disablerootjobs": (_YES, "root may submit"),
    "federationparameters": (_ANY, "there is no federation"),
    "grestypes": (r"\b(mps|shard)\b", "mps and shard are counted apart from the GPUs that they share"),
    "jobsubmitplugins": (r"(^|,)(?!(job_submit/)?lua(,|$))\w", "only the lua plugin is run"),
    "maxtaskspernode": (_ANY, "tasks on a node are not limited"),
    "mcsplugin": ("^(?!.*none)", "jobs of all labels share nodes"),
    "nodefeaturesplugins": (_ANY, "features never change"),
    "overtimelimit": (f"{_POSITIVE}|unlimited|infinite", "jobs end at their time limit"),
    "preempttype": ("qos|partition_prio", "no job preempts another"),
    "prioritysitefactorplugin": ("^(?!.*none)", _PLAIN_PRIORITY),
    "priorityweightassoc": (_POSITIVE, _PLAIN_PRIORITY),
    "priorityweightfairshare": (_POSITIVE, _PLAIN_PRIORITY),
    "priorityweightjobsize": (_POSITIVE, _PLAIN_PRIORITY),
    "priorityweightpartition": (_POSITIVE, _PLAIN_PRIORITY),
    "priorityweightqos": (_POSITIVE, _PLAIN_PRIORITY),
    "priorityweighttres": (_ANY, _PLAIN_PRIORITY),
    "schedulerparameters": (
        "pack_serial_at_end|bf_busy_nodes|bf_max_job_(assoc|part|user)|bf_min_(age|prio)_reserve|spec_cores_first"
        "|bf_licenses|ignore_(prefer|constraint)_validation|assoc_limit_stop",
        "of these, only bf_window, bf_interval and max_array_tasks are followed",
    ),
    "selecttype": ("^(?!.*cons_tres$)", "allocation follows select/cons_tres, with whole nodes for select/linear"),
    "selecttypeparameters": (
        "(^|,)(?!(cr_)?((cpu|core|socket)(_memory)?|memory|lln|one_task_per_core|core_default_dist_block|pack_nodes)"
        "(,|$))",
        "one of these is not known",
    ),
    "taskpluginparam": ("cores|sockets|threads|autobind|none", "only --cpu-bind binds tasks"),
    "topologyplugin": ("tree|torus|hypercube|block|node_rank", _NO_TOPOLOGY),
}
NODE: Rules = {
    "boards": ("^(?!0*1$)", "all sockets count as one board's"),
    "cpubind": (_ANY, "only --cpu-bind binds tasks"),
    "restrictedcorespergpu": (_POSITIVE, "no cores are kept for GPU jobs"),
    "topology": (_ANY, _NO_TOPOLOGY),
}
PARTITION: Rules = {
    "allocnodes": (_NOT_ALL, _NO_ACCESS_RULES),
    "allowaccounts": (_NOT_ALL, _NO_ACCESS_RULES),
    "allowgroups": (_NOT_ALL, _NO_ACCESS_RULES),
    "allowqos": (_NOT_ALL, _NO_ACCESS_RULES),
    "denyaccounts": (_ANY, _NO_ACCESS_RULES),
    "denyqos": (_ANY, _NO_ACCESS_RULES),
    "oversubscribe": (_SHARING, _UNSHARED),
    "shared": (_SHARING, _UNSHARED),
    "disablerootjobs": CLUSTER["disablerootjobs"],
    "overtimelimit": CLUSTER["overtimelimit"],
    "cpubind": NODE["cpubind"],
    "topology": NODE["topology"],
    "exclusive": ("topo", _NO_TOPOLOGY),
    "exclusivetopo": (_YES, _NO_TOPOLOGY),
    "maxcpuspersocket": (_POSITIVE, "CPUs on a socket are not limited"),
    "qos": (_ANY, _NO_LIMITS),
}
GRES: Rules = {
    "cores": (_ANY, "any core can use any GPU"),
    "cpus": (_ANY, "any core can use any GPU"),
    "autodetect": ("^(?!off$)", "any core can use any GPU"),
    "links": (_ANY, "GPUs are handed out in order"),
    "flags": ("explicit", "exclusive jobs get every generic resource"),
}
RESERVATION: Rules = {
    "flags": (
        "flex|magnetic|daily|weekly|weekday|weekend|hourly|time_float|any_nodes|replace|overlap",
        "a reservation holds the same nodes from its start to its end, for the jobs that name it",
    ),
    "coreids": (r"\d", "whole nodes are reserved"),
    "licenses": (r"^(?!\(null\))", "licences are not reserved"),
}


def warnings(lines: Iterable[ConfEntries], rules: Rules) -> list[str]:
    """Return a warning for the first entry of each key whose value matters."""
    found = {}
    for line in lines:
        for key, entry in line.items():
            if key in rules and key not in found and entry.text:
                pattern, instead = rules[key]
                if re.search(pattern, entry.text, re.IGNORECASE):
                    found[key] = f"{entry} is not modelled: {instead}"
    return list(found.values())
