"""The sbatch option language, with slurm-drmaa's dialect.

>>> parse("-n4 --mem 1.5G -t 24:00").fields
{'ntasks': 4, 'mem_per_node': 1536, 'time_limit': 1440}
>>> render({"ntasks": 4, "hold": True})
['--ntasks=4', '--hold']
"""

from .errors import SpecError
from .hints import near_miss
from .options import OPTIONS, Option
from .parser import parse
from .specification import Setting, Specification, apply, render
from .values.arrays import Array
from .values.binding import Binding
from .values.constraints import Constraint, Term
from .values.dependencies import Condition, Dependency
from .values.exports import Export
from .values.gres import Gres, GresList
from .values.hosts import HostList
from .values.moments import Moment
from .values.nodes import NodeRange, Topology
from .values.notices import MailTypes, WarningSignal

__all__ = [
    "OPTIONS",
    "Array",
    "Binding",
    "Condition",
    "Constraint",
    "Dependency",
    "Export",
    "Gres",
    "GresList",
    "HostList",
    "MailTypes",
    "Moment",
    "NodeRange",
    "Option",
    "Setting",
    "SpecError",
    "Specification",
    "Term",
    "Topology",
    "WarningSignal",
    "apply",
    "near_miss",
    "parse",
    "render",
]
