"""Settings that would change what a job gets, or when, and that the twin does not follow."""

import re
from collections.abc import Iterable, Iterator, Mapping

from .syntax import ConfEntries

_ANY, _YES, _POSITIVE = ".", "^(yes|true|up|1)$", "^0*[1-9]"
_FAIR = "priority comes from PriorityTier, --nice and the order of submission"
_OPEN = "everyone may use the partition"
_ANYWHERE = "nodes are chosen without regard to the network"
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
    "prioritysitefactorplugin": ("^(?!.*none)", _FAIR),
    **{
        f"priorityweight{factor}": (_POSITIVE if factor != "tres" else _ANY, _FAIR)
        for factor in ("assoc", "fairshare", "jobsize", "partition", "qos", "tres")
    },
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
    "topologyplugin": ("tree|torus|hypercube|block|node_rank", _ANYWHERE),
}
NODE: Rules = {
    "boards": ("^(?!0*1$)", "all sockets count as one board's"),
    "cpubind": (_ANY, "only --cpu-bind binds tasks"),
    "restrictedcorespergpu": (_POSITIVE, "no cores are kept for GPU jobs"),
    "topology": (_ANY, _ANYWHERE),
}
PARTITION: Rules = {
    **dict.fromkeys(("allocnodes", "allowaccounts", "allowgroups", "allowqos"), ("^(?!all$).", _OPEN)),
    **dict.fromkeys(("denyaccounts", "denyqos"), (_ANY, _OPEN)),
    **dict.fromkeys(("oversubscribe", "shared"), ("^(yes|force)(?!:1$)", _UNSHARED)),
    **{key: CLUSTER[key] for key in ("disablerootjobs", "overtimelimit")},
    **{key: NODE[key] for key in ("cpubind", "topology")},
    "exclusive": ("topo", _ANYWHERE),
    "exclusivetopo": (_YES, _ANYWHERE),
    "maxcpuspersocket": (_POSITIVE, "CPUs on a socket are not limited"),
    "qos": (_ANY, _NO_LIMITS),
}
GRES: Rules = {
    **dict.fromkeys(("cores", "cpus"), (_ANY, "any core can use any GPU")),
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


def unmodelled(lines: Iterable[ConfEntries], rules: Rules) -> Iterator[str]:
    """The first setting of each key that matters."""
    found = {}
    for line in lines:
        for key in line:
            if key in rules and key not in found and line[key].text:
                pattern, instead = rules[key]
                if re.search(pattern, line[key].text, re.IGNORECASE):
                    found[key] = f"{line[key]} is not modelled: {instead}"
    return iter(found.values())
